//! The `mcp` command: recall as a tool of the Model Context Protocol. It works beside a writer.

use clap::Args;
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use turnstore::limits::MAX_RECALL_TOKENS;
use turnstore::{
    List, Reader, RecallLimits, RecallScope, RecallSource, SessionView, Tool, ToolCall,
};

use crate::failure::{Failure, Outcome};
use crate::global::{Global, runtime};

/// Let an MCP client search the store, over standard input and output
///
/// It is a Model Context Protocol server with one tool, `recall`, which finds the messages
/// and notes that best match a question. It never writes. Put the command in your client's
/// list of servers. Without --owner or --session, the client can search every session.
///
/// Example:
///   turnstore --store /srv/agent/.turnstore mcp --owner user-7
#[derive(Args)]
#[command(verbatim_doc_comment)]
pub struct Mcp {
    /// Search only this owner's sessions [default: every session, whoever owns it]
    #[arg(long)]
    owner: Option<String>,
    /// Search only the session with this key
    #[arg(long, value_name = "KEY", conflicts_with = "owner")]
    session: Option<String>,
    /// The most tokens in one answer [default: 4000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_RECALL_TOKENS))]
    max_tokens: Option<u64>,
}

#[derive(Clone)]
struct Server {
    reader: Reader,
    among: List,
    /// The one session to search. If it is set, `among` is not used.
    session: Option<SessionView>,
    limits: RecallLimits,
}

impl Mcp {
    pub fn run(self, global: &Global) -> Outcome {
        let (reader, mut limits) = (global.reader()?, RecallLimits::default());
        limits = self.max_tokens.into_iter().fold(limits, RecallLimits::max_tokens);
        if !global.settings()?.runtime_reads_notes() {
            limits = limits.sources([RecallSource::Messages]);
        }
        let among = self.owner.into_iter().fold(List::default(), List::owner);
        // An invalid owner is refused now, and not at each call.
        reader.list(&among.clone().limit(1))?;
        let session = self.session.map(|key| reader.session(key)).transpose()?;
        let server = Server { reader, among, session, limits: limits.scope(RecallScope::Session) };
        let runtime = runtime()?;
        let served = runtime.block_on(async {
            match server.serve(rmcp::transport::stdio()).await {
                Ok(service) => service.waiting().await.map(drop).map_err(|it| it.to_string()),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(cause) => Err(cause.to_string()),
            }
        });
        // A thread may still be waiting for input.
        runtime.shutdown_background();
        served.map_err(|cause| Failure::Failed(format!("the MCP session failed: {cause}")))
    }
}

impl Server {
    fn answer(&self, call: &ToolCall) -> turnstore::Result<String> {
        self.reader.refresh()?;
        match &self.session {
            Some(session) => session.answer_recall(call, &self.limits),
            None => self.reader.answer_recall(&self.among, call, &self.limits),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("turnstore", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let Tool { name, description, parameters, .. } = Tool::recall();
        let schema = parameters.as_object().cloned().unwrap_or_default();
        let hints = ToolAnnotations::new().read_only(true).open_world(false);
        let tool = model::Tool::new(name, description, schema).with_annotations(hints);
        Ok(ListToolsResult::with_all_items(vec![tool]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != Tool::recall().name {
            return Err(ErrorData::invalid_params("the only tool is `recall`", None));
        }
        let arguments = serde_json::Value::from(request.arguments.unwrap_or_default());
        let (server, call) = (self.clone(), ToolCall::new("", request.name, arguments.to_string()));
        let answered = tokio::task::spawn_blocking(move || server.answer(&call)).await;
        let result = match answered.map_err(|it| ErrorData::internal_error(it.to_string(), None))? {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(cause) => CallToolResult::error(vec![ContentBlock::text(cause.to_string())]),
        };
        Ok(result.into())
    }
}
