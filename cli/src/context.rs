//! What every command is given: the data folder, the API client, and the choice between text and
//! JSON output.

use std::cell::OnceCell;

use anyhow::Result;
use belay_protocol::api::{Operation, Page};
use belay_protocol::limits::MAX_PAGE_SIZE;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::args::ListLimit;
use crate::client::{Client, Credentials, decode_response, to_json_object};
use crate::local::DataDir;
use crate::output::{TableRow, table, to_json_pretty};

pub struct Context {
    pub data_dir: DataDir,
    /// Whether `--json` was given.
    pub json: bool,
    /// Created on first use, because some commands need no server.
    client: OnceCell<Client>,
}

impl Context {
    pub fn new(data_dir: DataDir, json: bool) -> Self {
        Self {
            data_dir,
            json,
            client: OnceCell::new(),
        }
    }

    /// Returns a context with the same output format, for a server that this process has started.
    pub fn for_server(&self, data_dir: DataDir, client: Client) -> Self {
        Self {
            data_dir,
            json: self.json,
            client: client.into(),
        }
    }

    pub fn client(&self) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = Client::new(&Credentials::resolve(&self.data_dir)?)?;
        Ok(self.client.get_or_init(|| client))
    }

    /// Returns the server's address for links that other people will open. On the server's own
    /// machine, that is its public URL if one is set.
    pub fn public_url(&self) -> Result<String> {
        let url = self.client()?.url();
        if let Ok(Some(server)) = self.data_dir.running_server()
            && server.url == url
            && let Some(public_url) = server.public_url
        {
            return Ok(public_url);
        }
        Ok(url.to_owned())
    }

    pub async fn call<O: Operation>(&self, input: O::Input) -> Result<O::Output> {
        Ok(self.client()?.call::<O>(input).await?)
    }

    /// Calls an operation and prints its response with [`Self::print`].
    pub async fn call_and_print<O: Operation>(
        &self,
        input: O::Input,
        render: impl FnOnce(&O::Output) -> String,
    ) -> Result<()> {
        let output = self.call::<O>(input).await?;
        self.print(&output, render);
        Ok(())
    }

    /// Prints `value` as JSON if `--json` was given, and otherwise as the text from `render`.
    pub fn print<T: Serialize>(&self, value: &T, render: impl FnOnce(&T) -> String) {
        let text = if self.json {
            to_json_pretty(value)
        } else {
            render(value)
        };
        outln!("{text}");
    }

    /// Fetches pages until `limit` is reached or the list ends, and joins them into one page.
    pub async fn fetch_list<O, T>(&self, filter: O::Input, limit: ListLimit) -> Result<Page<T>>
    where
        O: Operation<Output = Page<T>>,
        T: DeserializeOwned,
    {
        let mut input = to_json_object(&filter);
        let mut items = Vec::new();
        loop {
            let remaining = limit.max_items().saturating_sub(items.len());
            input.insert("limit".into(), remaining.min(MAX_PAGE_SIZE as usize).into());
            let response = self
                .client()?
                .call_json(&O::DECLARATION, input.clone())
                .await?;
            let page: Page<T> = decode_response(response)?;
            items.extend(page.items);
            match page.next_cursor {
                Some(cursor) if items.len() < limit.max_items() => {
                    input.insert("cursor".into(), cursor.into());
                }
                next_cursor => return Ok(Page { items, next_cursor }),
            }
        }
    }

    /// Fetches every item of a list.
    pub async fn fetch_all<O, T>(&self, filter: O::Input) -> Result<Vec<T>>
    where
        O: Operation<Output = Page<T>>,
        T: DeserializeOwned,
    {
        Ok(self.fetch_list::<O, T>(filter, ListLimit::ALL).await?.items)
    }

    /// Fetches a list and prints it as a table.
    pub async fn print_list<O, T>(&self, filter: O::Input, limit: ListLimit) -> Result<()>
    where
        O: Operation<Output = Page<T>>,
        T: TableRow + Serialize + DeserializeOwned,
    {
        let page = self.fetch_list::<O, T>(filter, limit).await?;
        self.print_page(&page, T::EMPTY_MESSAGE, |items| {
            table(T::HEADER, items.iter().map(T::cells))
        });
        Ok(())
    }

    /// Prints a page. In text mode, it also says on stderr if the page is empty or incomplete.
    pub fn print_page<T: Serialize>(
        &self,
        page: &Page<T>,
        empty_message: &str,
        render: impl FnOnce(&[T]) -> String,
    ) {
        if !self.json && page.items.is_empty() {
            errln!("{empty_message}");
            return;
        }
        self.print(page, |page| render(&page.items));
        if !self.json && page.next_cursor.is_some() {
            errln!("There are more results. Pass --limit or --all to see them.");
        }
    }
}
