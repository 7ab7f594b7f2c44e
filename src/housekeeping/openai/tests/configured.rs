use super::*;
use crate::Settings;

/// The model `local/m` of a provider with these fields, and the server behind it.
fn configured(provider: &str, response: Response) -> (ChatServer, Result<OpenAiModel>) {
    let server = ChatServer::start([response]);
    let url = server.base_url();
    let settings = format!(
        "{{env: {{MOCK_URL: '{url}', vars: {{MOCK_API_KEY: 'sk-inline', PATH: 'loses', BLANK: ''}}}},
          models: {{providers: {{
            local: {{baseUrl: '${{MOCK_URL}}', {provider}}},
            unused: {{baseUrl: '${{NEVER_SET}}', apiKey: '${{NEVER_SET}}', headers: 7}},
          }}}}}}"
    );
    (server, OpenAiModel::from_settings("local/m", &Settings::parse(&settings).unwrap()))
}

async fn sent(provider: &str) -> chat_server::Request {
    let (server, model) = configured(provider, Response::text("ok"));
    model.unwrap().complete(&hello()).await.unwrap();
    server.requests().remove(0)
}

fn refusal(provider: &str) -> String {
    let error = configured(provider, Response::text("ok")).1.unwrap_err();
    assert_eq!(error.code(), ErrorCode::BadSettings);
    error.to_string()
}

#[tokio::test]
async fn a_key_is_read_in_each_of_openclaws_forms() {
    let path = std::env::var("PATH").unwrap();
    let cases = [
        ("'${MOCK_API_KEY}'", "sk-inline"),
        ("' $MOCK_API_KEY '", "sk-inline"),
        ("'MOCK_API_KEY'", "sk-inline"),
        ("{source: 'env', provider: 'default', id: 'MOCK_API_KEY'}", "sk-inline"),
        ("'${MOCK_API_KEY}:${MOCK_API_KEY}'", "sk-inline:sk-inline"),
        ("'$PATH'", path.trim()),
        ("'$${MOCK_API_KEY}'", "${MOCK_API_KEY}"),
        ("'a$MOCK_API_KEY$$${lower}${1}${'", "a$MOCK_API_KEY$$${lower}${1}${"),
        ("'PATH'", "PATH"),
        ("'NEVER_SET_API_KEY'", "NEVER_SET_API_KEY"),
        ("'$NEVER_SET'", "$NEVER_SET"),
    ];
    for (written, key) in cases {
        let request = sent(&format!("apiKey: {written}")).await;
        assert_eq!(request.header("authorization"), Some(&*format!("Bearer {key}")), "{written}");
    }
    assert_eq!(sent("apiKey: '${BLANK}'").await.header("authorization"), None);
}

#[tokio::test]
async fn a_failed_call_says_what_the_settings_left_open() {
    let cases = [
        ("apiKey: '$NEVER_SET'", "local.apiKey needs the variable NEVER_SET"),
        ("apiKey: 'MY_OWN_KEY'", "local.apiKey looks like a variable"),
        ("headers: {a: 'x ${NEVER_SET}'}", "local.headers.a needs the variable NEVER_SET"),
        ("headers: {a: {source: 'file', id: '/k'}}", "local.headers.a is a secret that cannot"),
    ];
    for (provider, cause) in cases {
        let (server, model) = configured(provider, Response::error(401, "who?"));
        let message = assert_fails(model.unwrap().complete(&hello()).await, cause);
        assert!(!message.contains("MY_OWN"), "{message}");
        assert_eq!(server.requests()[0].header("a"), None);
    }
}

#[test]
fn a_wrong_entry_is_refused_with_its_place_and_without_its_secret() {
    let cases = [
        ("baseUrl: '${NEVER_SET}/v1'", "baseUrl needs the variable NEVER_SET"),
        ("baseUrl: 'ftp://hunter2@host'", "baseUrl: model \"local/m\": the base URL must start"),
        ("apiKey: '${NEVER_SET}'", "apiKey: local/m needs its key in the variable NEVER_SET"),
        ("apiKeyEnv: 'hunter2'", "apiKeyEnv: local/m needs its key in the variable that"),
        ("headers: 'a: hunter2'", "headers must be an object"),
        ("headers: {'a: hunter2': ''}", "headers has a name that HTTP does not allow"),
        ("headers: {a: ['hunter2']}", "headers.a must be text"),
        ("headers: {a: 'hunter2\\r\\nb: c'}", "headers.a holds a control character"),
    ];
    for (provider, cause) in cases {
        let message = refusal(provider);
        assert!(message.starts_with(&format!("models.providers.local.{cause}")), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn headers_of_the_provider_the_model_and_the_request_add_up() {
    let request = sent(
        "apiKey: 'unsent',
         headers: {A: 'provider', b: 'provider', c: '$MOCK_API_KEY', 'Content-Length': '1',
                   Authorization: 'Token ${MOCK_API_KEY}', d: {source: 'env', id: 'MOCK_API_KEY'}},
         models: [{id: 'other', headers: {c: 'other'}}, {id: 'm', headers: {a: 'model', B: 'model'}}],
         request: {headers: {b: 'request'}}",
    )
    .await;
    let values = |name| request.headers.iter().filter(move |it| it.0 == name).map(|it| &*it.1);
    let all: Vec<_> = ["a", "b", "c", "d", "authorization"].into_iter().flat_map(values).collect();
    assert_eq!(all, ["model", "request", "sk-inline", "sk-inline", "Token sk-inline"]);
    assert_eq!(request.body["model"], "m");
}

#[tokio::test]
async fn an_echoed_header_reaches_no_error() {
    let echo = Response::error(403, "neither tenant-4711 nor zq81 is known");
    let (_server, model) = configured("headers: {a: 'tenant-4711', b: 'Bearer zq81'}", echo);
    let model = model.unwrap();
    assert_fails(model.complete(&hello()).await, "neither [hidden] nor [hidden] is known");
    assert!(!format!("{model:?}").contains("4711"));
}

#[test]
fn the_window_is_the_smaller_of_the_models_and_its_cap() {
    let cases = [
        ("contextWindow: 131072, contextTokens: 2048", Some(2048)),
        ("contextWindow: 4096, contextTokens: 9000", Some(4096)),
        ("contextTokens: 2048", Some(2048)),
        ("contextWindow: 4096, contextTokens: 0", Some(4096)),
        ("contextTokens: 'many'", None),
    ];
    for (fields, window) in cases {
        let provider = format!("models: [{{id: 'm', {fields}}}]");
        assert_eq!(configured(&provider, Response::text("")).1.unwrap().window(), window);
    }
}
