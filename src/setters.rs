//! Builder methods for option structs, whose fields stay private so that more can be added.

/// Each `name: Type` becomes a method that sets the field of that name, wrapping it in `Some`
/// where the field is optional. `name: into Type` takes anything that converts to the type.
macro_rules! setters {
    () => {};
    ($(#[$doc:meta])* $name:ident: into $type:ty, $($rest:tt)*) => {
        $(#[$doc])*
        #[must_use]
        pub fn $name(mut self, $name: impl Into<$type>) -> Self {
            let value: $type = $name.into();
            self.$name = value.into();
            self
        }
        setters! { $($rest)* }
    };
    ($(#[$doc:meta])* $name:ident: $type:ty, $($rest:tt)*) => {
        $(#[$doc])*
        #[must_use]
        pub fn $name(mut self, $name: $type) -> Self {
            self.$name = $name.into();
            self
        }
        setters! { $($rest)* }
    };
}
