//! The HTTP client through which `openidconnect` calls the provider.

use std::io::Error;
use std::time::Duration;

use belay_protocol::{VERSION, tls};
use futures_util::future::BoxFuture;
use openidconnect::{AsyncHttpClient, HttpRequest, HttpResponse};
use reqwest::redirect::Policy;

use crate::config::is_https_or_loopback;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: usize = 1 << 20;

pub struct HttpClient;

impl<'c> AsyncHttpClient<'c> for HttpClient {
    type Error = Error;
    type Future = BoxFuture<'static, Result<HttpResponse, Error>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(send(request))
    }
}

async fn send(request: HttpRequest) -> Result<HttpResponse, Error> {
    let request = reqwest::Request::try_from(request).map_err(Error::other)?;
    if !is_https_or_loopback(request.url()) {
        return Err(Error::other(format!("{} does not use TLS", request.url())));
    }
    let _ = tls::provider().as_ref().clone().install_default();
    let mut client = reqwest::Client::builder()
        .redirect(Policy::none())
        .timeout(REQUEST_TIMEOUT);
    if request.url().scheme() == "http" {
        client = client.tls_certs_only([]).no_proxy();
    }
    let client = client
        .user_agent(format!("belay/{VERSION}"))
        .build()
        .map_err(Error::other)?;
    let mut received = client.execute(request).await.map_err(Error::other)?;

    let mut response = HttpResponse::default();
    *response.status_mut() = received.status();
    *response.headers_mut() = received.headers().clone();
    while let Some(chunk) = received.chunk().await.map_err(Error::other)? {
        response.body_mut().extend_from_slice(&chunk);
        if response.body().len() > MAX_RESPONSE_BYTES {
            return Err(Error::other("its answer is over 1 MiB"));
        }
    }
    Ok(response)
}
