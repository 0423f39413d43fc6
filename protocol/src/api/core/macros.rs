//! The `operations!` macro, with which each area declares its operations.

/// Declares a module's operations, and lists them in the module's `OPERATIONS` constant. Add that
/// constant to `catalog.rs` when you create a module.
///
/// ```text
/// /// Shows a task.
/// GetTask "get_task": Get "/tasks/{task}" (TaskKey) -> Task, for Members, tool;
/// ```
///
/// This declares the type `GetTask`, with its operation id, HTTP method, route, input type, output
/// type and allowed [`Callers`](crate::api::Callers). The doc comment becomes the OpenAPI and MCP
/// tool description. The optional `tool` offers the operation over MCP. An optional `as` after the
/// output type selects a [`Exchange`](crate::api::Exchange) other than JSON.
macro_rules! operations {
    (@tool tool) => { true };
    (@tool) => { false };
    (@exchange $exchange:ident) => { $crate::api::Exchange::$exchange };
    (@exchange) => { $crate::api::Exchange::Json };
    ($(
        $(#[doc = $doc:literal])+
        $type:ident $name:literal: $method:ident $path:literal ($input:ty) -> $output:ty $(as $exchange:ident)?,
        for $callers:ident $(, $tool:ident)?;
    )+) => {
        $(
            $(#[doc = $doc])+
            pub struct $type;

            impl $crate::api::Operation for $type {
                type Input = $input;
                type Output = $output;

                const DECLARATION: $crate::api::Declaration = $crate::api::Declaration {
                    name: $name,
                    method: $crate::api::Method::$method,
                    path: $path,
                    doc: concat!($($doc),+),
                    callers: $crate::api::Callers::$callers,
                    tool: operations!(@tool $($tool)?),
                    exchange: operations!(@exchange $($exchange)?),
                    input: <$input as schemars::JsonSchema>::json_schema,
                    output: schemars::SchemaGenerator::subschema_for::<$output>,
                };
            }
        )+

        pub(in crate::api) const OPERATIONS: &[$crate::api::Declaration] =
            &[$(<$type as $crate::api::Operation>::DECLARATION),+];
    };
}
