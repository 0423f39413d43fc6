//! Maps each operation to its handler. A handler's types come from the operation's declaration.

use std::collections::HashMap;
use std::sync::Arc;

use belay_protocol::api::{Declaration, Operation};
use futures_util::future::BoxFuture;

use super::request::{Reply, Request, reply};
use crate::app::App;
use crate::services::authz::caller::Caller;
use crate::store::{Db, Tx};
use crate::{Error, Result};

type Handler = Box<dyn Fn(Arc<App>, Request) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;
type Command = Arc<dyn Fn(&App, &Tx, &Caller, &Request) -> Result<Reply> + Send + Sync>;
type Query = Arc<dyn Fn(&Db, &Caller, &Request) -> Result<Reply> + Send + Sync>;

#[derive(Default)]
pub struct Registry {
    handlers: HashMap<&'static str, Handler>,
}

impl Registry {
    /// Registers an operation that is one transaction on the writer.
    pub fn command<O: Operation>(
        &mut self,
        handler: impl Fn(&Tx, &Caller, O::Input) -> Result<O::Output> + Send + Sync + 'static,
    ) {
        self.command_with_app::<O>(move |_, tx, caller, input| handler(tx, caller, input));
    }

    /// Like [`Self::command`], for a handler that needs the server's keys or settings.
    pub fn command_with_app<O: Operation>(
        &mut self,
        handler: impl Fn(&App, &Tx, &Caller, O::Input) -> Result<O::Output> + Send + Sync + 'static,
    ) {
        let erased = move |app: &App, tx: &Tx, caller: &Caller, request: &Request| {
            reply(&handler(app, tx, caller, request.parse()?)?)
        };
        self.add_command(O::DECLARATION.name, Arc::new(erased));
    }

    /// Registers an operation that only reads.
    pub fn query<O: Operation>(
        &mut self,
        handler: impl Fn(&Db, &Caller, O::Input) -> Result<O::Output> + Send + Sync + 'static,
    ) {
        let erased = move |db: &Db, caller: &Caller, request: &Request| {
            reply(&handler(db, caller, request.parse()?)?)
        };
        self.add_query(O::DECLARATION.name, Arc::new(erased));
    }

    fn add_command(&mut self, name: &'static str, command: Command) {
        self.add(name, move |app, request| {
            let command = command.clone();
            let handler_app = app.clone();
            Box::pin(async move {
                app.command(request, move |tx, caller, request| {
                    command(&handler_app, tx, caller, request)
                })
                .await
            })
        });
    }

    fn add_query(&mut self, name: &'static str, query: Query) {
        self.add(name, move |app, request| {
            let query = query.clone();
            Box::pin(async move {
                app.query(request, move |db, caller, request| {
                    query(db, caller, request)
                })
                .await
            })
        });
    }

    /// Registers an operation with several asynchronous steps. Its handler must authenticate the
    /// caller itself, through [`App::query`] or [`App::command`].
    pub fn multi_step<O: Operation, F: Future<Output = Result<Reply>> + Send + 'static>(
        &mut self,
        handler: fn(Arc<App>, Request) -> F,
    ) {
        self.add(O::DECLARATION.name, move |app, request| {
            Box::pin(handler(app, request))
        });
    }

    fn add(
        &mut self,
        name: &'static str,
        handler: impl Fn(Arc<App>, Request) -> BoxFuture<'static, Result<Reply>> + Send + Sync + 'static,
    ) {
        assert!(
            self.handlers.insert(name, Box::new(handler)).is_none(),
            "`{name}` has two handlers"
        );
    }

    pub fn handler(&self, operation: &Declaration) -> Result<&Handler> {
        let missing = || Error::internal(format!("`{}` has no handler.", operation.name));
        self.handlers.get(operation.name).ok_or_else(missing)
    }
}
