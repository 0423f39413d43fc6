//! The HTTP client that `openidconnect` calls the provider with.

use std::io::Error;
use std::time::Duration;

use belay_protocol::{VERSION, tls};
use futures_util::future::BoxFuture;
use openidconnect::{AsyncHttpClient, HttpRequest, HttpResponse};
use reqwest::redirect::Policy;

use crate::config::is_private_channel;

const PATIENCE: Duration = Duration::from_secs(10);
const ANSWER_BYTES: usize = 1 << 20;

pub struct Http;

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = Error;
    type Future = BoxFuture<'static, Result<HttpResponse, Error>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(exchange(request))
    }
}

async fn exchange(request: HttpRequest) -> Result<HttpResponse, Error> {
    let request = reqwest::Request::try_from(request).map_err(Error::other)?;
    if !is_private_channel(request.url()) {
        return Err(Error::other(format!("{} does not use TLS", request.url())));
    }
    let _ = tls::provider().as_ref().clone().install_default();
    let mut client = reqwest::Client::builder().redirect(Policy::none()).timeout(PATIENCE);
    if request.url().scheme() == "http" {
        client = client.tls_certs_only([]).no_proxy();
    }
    let client = client.user_agent(format!("belay/{VERSION}")).build().map_err(Error::other)?;
    let mut answer = client.execute(request).await.map_err(Error::other)?;

    let mut response = HttpResponse::default();
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
    while let Some(chunk) = answer.chunk().await.map_err(Error::other)? {
        response.body_mut().extend_from_slice(&chunk);
        if response.body().len() > ANSWER_BYTES {
            return Err(Error::other("its answer is over 1 MiB"));
        }
    }
    Ok(response)
}
