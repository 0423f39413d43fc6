//! Reads the server's Prometheus metrics.

use std::time::Duration;

use super::{Api, Reply, http, text, with_timeout};

impl Api {
    pub async fn scrape_metrics(&self) -> Reply {
        let mut request = http().get(format!("{}/metrics", self.url));
        if !self.token.is_empty() {
            request = request.bearer_auth(&self.token);
        }
        Reply::send(request).await
    }

    /// The steps that SQLite has run for all writes of an operation. Unlike time, they do not depend
    /// on the machine's load.
    pub async fn write_steps(&self, operation: &str) -> f64 {
        let page = text(&self.scrape_metrics().await.ok());
        let series = format!("belay_write_steps_total{{operation=\"{operation}\"}}");
        metric_value(&page, &series).unwrap_or(0.0)
    }

    /// Waits until the value of `series` satisfies `predicate`, and returns the whole page.
    pub async fn wait_for_metric(&self, series: &str, predicate: impl Fn(f64) -> bool) -> String {
        let polling = async {
            loop {
                let page = text(&self.scrape_metrics().await.ok());
                if metric_value(&page, series).is_some_and(&predicate) {
                    return page;
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        with_timeout(series, polling).await
    }
}

pub fn metric_value(page: &str, series: &str) -> Option<f64> {
    page.lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}
