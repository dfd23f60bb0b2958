//! How far the kubelets that have not joined got with their client certificates.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::SigningRequest;

use crate::wait::JoinObstacle;
use crate::{Action, Outcome, Plan, Purpose};

const LIST_PERIOD: Duration = Duration::from_mins(1);
const FORBIDDEN_FOR: Duration = Duration::from_hours(1);

/// One list serves all Machines.
#[derive(Default)]
pub struct Certificates {
    next_list: Timestamp,
    /// Of each bootstrap token's latest request, by the token's ID.
    by_token: BTreeMap<String, JoinObstacle>,
    listed_at: Timestamp,
}

impl Certificates {
    pub fn list_if_due(&mut self, now: Timestamp, plan: &mut Plan) {
        if now >= self.next_list {
            self.next_list = now + LIST_PERIOD;
            plan.act(Purpose::ListSigningRequests, Action::ListSigningRequests, "its Node is late");
        }
    }

    /// By a list that came after `since`.
    pub fn obstacle(&self, token_id: &str, since: Timestamp) -> Option<JoinObstacle> {
        (self.listed_at > since)
            .then(|| self.by_token.get(token_id).cloned().unwrap_or(JoinObstacle::NotAsked))
    }

    pub fn absorb(&mut self, outcome: Outcome, now: Timestamp) {
        match outcome {
            Outcome::SigningRequests(mut requests) => {
                requests.sort_by_key(|request| request.metadata.created());
                self.by_token = requests.iter().filter_map(read).collect();
                self.listed_at = now;
            }
            Outcome::Failed(error) if error.status == 403 => self.next_list = now + FORBIDDEN_FOR,
            _ => {}
        }
    }
}

fn read(
    SigningRequest { metadata, spec, status }: &SigningRequest,
) -> Option<(String, JoinObstacle)> {
    let token_id = spec.username.strip_prefix("system:bootstrap:")?;
    let has = |kind| status.conditions.iter().any(|it| it.kind == kind);
    let obstacle = match status.certificate {
        Some(_) => JoinObstacle::NotRegistered,
        None if has("Denied") || has("Failed") => JoinObstacle::Refused,
        None if has("Approved") => JoinObstacle::NotSigned,
        None => JoinObstacle::NotApproved,
    };
    Some((token_id.to_owned(), obstacle(metadata.name.clone())))
}
