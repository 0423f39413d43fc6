//! The last steps of the handshake, which give the session the launch's model and effort.

use serde_json::{Value, json};

use super::state::{AcpAdapter, send_request};
use super::vendor::Vendor;
use crate::adapters::session::SessionContext;
use crate::json::{items, text};

impl AcpAdapter {
    /// Switches the session to `requested_model`, unless it already uses that model.
    pub(super) fn select_model(
        &mut self,
        requested_model: Option<String>,
        session: &Value,
        cx: &mut SessionContext,
    ) {
        let option = items(&session["configOptions"])
            .find(|option| option["category"] == "model" || option["id"] == "model");
        let current = match option {
            Some(option) => text(&option["currentValue"]),
            None => text(&session["models"]["currentModelId"]),
        };
        self.model = requested_model.unwrap_or_else(|| current.into());
        if self.model == current {
            // Qwen Code's ids also name the provider and the source of the settings.
            if self.vendor == Some(Vendor::Qwen)
                && let Some(model) = items(&session["models"]["availableModels"])
                    .find(|model| model["modelId"] == current)
            {
                self.model = text(&model["name"]).into();
            }
            self.select_effort(session, cx);
        } else if let Some(option) = option {
            let params =
                json!({"sessionId": self.session, "configId": option["id"], "value": self.model});
            send_request("model", "session/set_config_option", params, cx);
        } else {
            let params = json!({"sessionId": self.session, "modelId": self.model});
            send_request("model", "session/set_model", params, cx);
        }
    }

    /// Each model has its own levels, so `session` must be the agent's latest list of options.
    pub(super) fn select_effort(&self, session: &Value, cx: &mut SessionContext) {
        let params = self.session_params.as_ref();
        let Some(effort) = params.and_then(|params| params.effort.as_deref()) else {
            return self.confirm_settings(session, cx);
        };
        match effort_option(session) {
            Some(option) if option["currentValue"] != effort => {
                let params =
                    json!({"sessionId": self.session, "configId": option["id"], "value": effort});
                send_request("effort", "session/set_config_option", params, cx);
            }
            None if params.is_some_and(|params| params.is_effort_in_settings) => {
                cx.report_model(&self.model, Some(effort));
                self.finish_handshake(cx);
            }
            _ => self.confirm_settings(session, cx),
        }
    }

    /// Reports what the session really uses, which tells the server of an effort that was refused.
    pub(super) fn confirm_settings(&self, session: &Value, cx: &mut SessionContext) {
        let effort = effort_option(session).and_then(|option| option["currentValue"].as_str());
        cx.report_model(&self.model, effort.filter(|effort| *effort != "default"));
        self.finish_handshake(cx);
    }
}

fn effort_option(session: &Value) -> Option<&Value> {
    items(&session["configOptions"]).find(|option| option["category"] == "thought_level")
}
