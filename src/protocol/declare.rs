//! The macros that declare the fields of requests and replies, together with their schemas.

/// Declares groups of request fields.
macro_rules! fields {
    ($($(#[$meta:meta])* struct $name:ident $(<$life:lifetime>)? { $($(#[$doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $(#[$meta])*
        pub(super) struct $name $(<$life>)? { $($(#[$doc])* pub $field: $type,)* }
    )*};
}

/// Declares the bodies of replies.
macro_rules! replies {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(serde::Serialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $(#[$meta])*
        pub(super) struct $name { $($(#[$doc])* $field: $type,)* }
    )*};
}
