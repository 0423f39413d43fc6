//! A caller that authenticates with a session cookie instead of a token.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Api, Belay, Reply, text};

/// A browser on plain HTTP under a host name: it sends `Origin` with changes, and no
/// `Sec-Fetch-Site`.
#[derive(Clone)]
pub struct Browser {
    api: Api,
    pub cookie: String,
}

const HOST: &str = "belay.lan:7420";

impl Browser {
    pub fn new(belay: &Belay) -> Self {
        Self {
            api: belay.with_token(""),
            cookie: "theme=dark".to_owned(),
        }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.api
            .request(method, path)
            .header("Host", HOST)
            .header("Cookie", &self.cookie)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::send(self.request("GET", path)).await
    }

    pub async fn send(&mut self, method: &str, path: &str, body: Value) -> Reply {
        let reply = Reply::send(
            self.request(method, path)
                .header("Origin", format!("http://{HOST}"))
                .json(&body),
        )
        .await;
        if let Some(cookie) = reply.headers.get("set-cookie") {
            self.cookie = format!(
                "theme=dark; {}",
                cookie.to_str().unwrap().split(';').next().unwrap()
            );
        }
        reply
    }

    pub async fn sign_in(&mut self, name: &str, password: &str) -> Reply {
        self.send(
            "POST",
            "/sign-in",
            json!({ "name": name, "password": password }),
        )
        .await
    }

    pub async fn open_link(&mut self, link: &Value) -> Reply {
        let code = text(link)
            .split_once("/sign-in#code=")
            .unwrap()
            .1
            .to_owned();
        self.send("POST", "/sign-in/link", json!({ "code": code }))
            .await
    }
}
