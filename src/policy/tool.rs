//! The description of a tool that is offered to a model.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::message::Dialect;

/// A tool that a model may call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Tool {
    /// The name by which the model calls the tool.
    pub name: String,
    /// The text that tells the model what the tool does.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    #[serde(default)]
    pub parameters: serde_json::Value,
}

impl Tool {
    /// A tool whose arguments follow the JSON Schema `parameters`.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: serde_json::Value,
    ) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }

    /// The tool's definition in the form that the provider or framework of `dialect` takes, for a
    /// request's list of tools.
    pub fn definition(&self, dialect: Dialect) -> Value {
        let Self { name, description, parameters } = self;
        let parameters = match parameters {
            Value::Null => &json!({"type": "object", "properties": {}}),
            schema => schema,
        };
        let mut plain = json!({"name": name, "description": description, "parameters": parameters});
        match dialect {
            Dialect::Pi => plain,
            Dialect::OpenaiChat | Dialect::Langchain => {
                json!({"type": "function", "function": plain})
            }
            Dialect::AiSdk => {
                json!({"name": name, "description": description, "inputSchema": parameters})
            }
            Dialect::OpenaiResponses => {
                // A strict schema could have no optional argument.
                (plain["type"], plain["strict"]) = ("function".into(), false.into());
                plain
            }
            Dialect::Anthropic => {
                json!({"name": name, "description": description, "input_schema": parameters})
            }
        }
    }
}
