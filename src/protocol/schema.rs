//! JSON Schemas of the requests and replies, generated from their types.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::reply::Failure;

/// Fields that an operation needs, though the group that it shares with others leaves them optional.
const ALSO_REQUIRED: [(&str, &str); 5] = [
    ("housekeep", "window"),
    ("check", "window"),
    ("begin_flush", "window"),
    ("plan_compaction", "window"),
    ("remember", "key"),
];

pub(super) struct Generator {
    read: SchemaGenerator,
    /// In a reply, a field that may be null is still always there.
    written: SchemaGenerator,
    named: Map<String, Value>,
    operations: Vec<String>,
}

impl Generator {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| it.definitions_path = "/components/schemas".into());
        Self {
            read: settings.clone().for_deserialize().into_generator(),
            written: settings.for_serialize().into_generator(),
            named: Map::new(),
            operations: Vec::new(),
        }
    }

    pub(super) fn group<T: JsonSchema>(&mut self) -> Value {
        T::json_schema(&mut self.read).to_value()
    }

    fn reply<T: JsonSchema>(&mut self, ok: bool) -> Value {
        object(vec![T::json_schema(&mut self.written).to_value()], "ok", json!(ok))
    }

    pub(super) fn operation<Reply: JsonSchema>(&mut self, op: &str, mut groups: Vec<Value>) {
        let needed = ALSO_REQUIRED.iter().filter(|(name, _)| *name == op);
        groups.extend(needed.map(|(_, field)| json!({"required": [field]})));
        let name: String =
            op.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        let mut request = object(groups, "op", json!(op));
        request["additionalProperties"] = json!(false);
        let reply = self.reply::<Reply>(true);
        self.named.extend([(format!("{name}Request"), request), (format!("{name}Reply"), reply)]);
        self.operations.push(name);
    }

    /// The schemas by name.
    pub(super) fn finish(mut self) -> Map<String, Value> {
        let failure = self.reply::<Failure>(false);
        let Self { mut read, mut written, mut named, operations } = self;
        let reference = |name: String| json!({"$ref": format!("#/components/schemas/{name}")});
        let each = |suffix: &'static str| {
            operations.iter().map(move |name| reference(format!("{name}{suffix}")))
        };
        let replies: Value = each("Reply").chain([reference("Failure".into())]).collect();
        named.insert("Request".into(), json!({"oneOf": each("Request").collect::<Value>()}));
        named.insert("Reply".into(), json!({"anyOf": replies}));
        named.insert("Failure".into(), failure);
        // A type that goes both ways is described as it is read, which allows all that is written.
        named.extend(written.take_definitions(true));
        named.extend(read.take_definitions(true));
        named
    }
}

/// One object with the fields of all `groups`, a constant `tag`, and the echoed id.
fn object(groups: Vec<Value>, tag: &str, value: Value) -> Value {
    let id = json!({"description": "Any JSON on a request. Its reply echoes it."});
    let mut properties =
        Map::from_iter([(tag.to_owned(), json!({"const": value})), ("id".to_owned(), id)]);
    let mut required = vec![json!(tag)];
    for group in groups {
        properties.extend(group["properties"].as_object().cloned().unwrap_or_default());
        required.extend(group["required"].as_array().cloned().unwrap_or_default());
    }
    json!({"type": "object", "properties": properties, "required": required})
}
