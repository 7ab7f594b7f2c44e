//! The items of OpenAI's Responses API, which the OpenAI Agents SDK also stores.

use super::calls::{call, call_with_encoded_arguments, call_with_free_text};
use super::collect::push_openai_part;
use super::role::{role_of, unknown_role};
use super::unseen;
use crate::error::{Error, Result};
use crate::message::exchange::{BLANK_SCREENSHOT, Exchange};
use crate::message::json::Node;
use crate::message::{Parsed, Role};

pub(super) fn read(item: Node) -> Result<Parsed> {
    if let Some(exchange) = Exchange::asked_by(item) {
        return Ok(read_call(item, exchange));
    }
    if let Some(exchange) = Exchange::answered_by(item) {
        return Ok(read_result(item, exchange));
    }
    match &*item.kind() {
        "" if item.get("id").is_string() && !item.get("role").is_set() => {
            Ok(Parsed { is_opaque: true, ..Parsed::of(Role::Other) })
        }
        "" if unseen::is_encrypted(item) => Ok(Parsed { is_opaque: true, ..read_other(item, "") }),
        "" if !item.get("role").is_set() => {
            Err(Error::bad_request("an item must have a `type` or a `role` that is a string"))
        }
        "" | "message" => read_message(item),
        "reasoning" => Ok(read_reasoning(item)),
        kind => Ok(read_other(item, kind)),
    }
}

fn read_message(item: Node) -> Result<Parsed> {
    let mut parsed = Parsed::of(match &*role_of(item)? {
        "user" => Role::User,
        "assistant" => Role::Assistant,
        "system" | "developer" => Role::System,
        other => return Err(unknown_role(other, "user, assistant, system or developer")),
    });
    let content = item.get("content");
    parsed.push_content(content, push_openai_part);
    parsed.goes_on = item.get("phase").text() == "commentary";
    // A reasoning item is refused without the item that followed it, so one with an id stays.
    parsed.hollow = parsed.lacks_content(content) && !item.get("id").is_set();
    Ok(parsed)
}

fn read_reasoning(item: Node) -> Parsed {
    let parts = item.get("summary").items().chain(item.get("content").items());
    let thinking: String = parts.map(|part| part.get("text").text()).collect();
    let mut parsed = Parsed::of(Role::Assistant);
    // With its id alone, the provider looks the reasoning up.
    parsed.push_thinking(&thinking, item.get("encrypted_content").or(item.get("id")));
    parsed
}

fn read_call(item: Node, exchange: Exchange) -> Parsed {
    let id = item.get("call_id").or(item.get("id"));
    let kind = item.kind();
    let built_in = |arguments| call(id, kind.trim_end_matches("_call"), arguments);
    let call = match exchange {
        Exchange::Function | Exchange::Approval => call_with_encoded_arguments(id, item),
        Exchange::Custom => call_with_free_text(id, item),
        Exchange::Computer => built_in(item.get("action").or(item.get("actions"))),
        Exchange::LocalShell | Exchange::Shell => built_in(item.get("action")),
        Exchange::ApplyPatch => built_in(item.get("operation")),
        Exchange::ToolSearch | Exchange::VideoRead | Exchange::VideoMetadata => {
            built_in(item.get("arguments"))
        }
    };
    Parsed { calls: vec![call], ..Parsed::of(Role::Assistant) }
}

fn read_result(item: Node, exchange: Exchange) -> Parsed {
    let mut parsed = Parsed::of(Role::ToolResult);
    let output = item.get("output");
    let mut is_error = item.get("status").text() == "failed";
    match exchange {
        Exchange::Approval => {
            parsed.push_text(item.get("reason"));
            is_error = !item.get("approve").is_true();
        }
        Exchange::Shell if output.is_array() => {
            for run in output.items() {
                let streams = [run.get("stdout"), run.get("stderr")];
                streams.into_iter().filter(|text| text.raw() != "\"\"").for_each(|text| {
                    parsed.push_text(text);
                });
                is_error |= Exchange::is_failure(run.get("outcome"));
            }
        }
        Exchange::ToolSearch => parsed.push_other(item.get("tools")),
        Exchange::Computer if output.get("image_url").text() == BLANK_SCREENSHOT => {}
        _ if output.is_object() => parsed.push_other(output),
        _ => parsed.push_content(output, push_openai_part),
    }
    let id = item.get("call_id").or(item.get("approval_request_id")).or(item.get("id"));
    parsed.push_result(0, id, item.get("name"), is_error);
    if exchange == Exchange::ToolSearch {
        parsed.last_result_loads_tools();
    }
    parsed
}

/// What the provider ran itself is part of the model's response, and needs no answer.
fn read_other(item: Node, kind: &str) -> Parsed {
    let hosted = kind.ends_with("_call")
        || kind.ends_with("_output")
        || matches!(kind, "mcp_list_tools" | "program");
    let mut parsed = Parsed::of(match &*item.get("role").text() {
        "system" | "developer" => Role::System,
        _ if hosted => Role::Assistant,
        _ => Role::Other,
    });
    parsed.ran_tools = kind.ends_with("_call");
    parsed.is_opaque = kind == "item_reference";
    parsed.loads_tools = kind == "tool_search_output";
    if kind == "configuration_update" {
        let settings = item.fields().filter(|(_, value)| value.is_object());
        parsed.configures = settings.map(|(key, _)| key.text().into_owned()).collect();
    }
    if kind == "image_generation_call" {
        parsed.images = u32::from(item.get("result").is_set());
        parsed.push_other(item.get("revised_prompt"));
    } else {
        parsed.push_other(item);
    }
    parsed
}
