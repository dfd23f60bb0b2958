//! The simulator's state, and the way from a request to its handler.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::call::{Call, Kind, Outcome, Refusal, Reply, Request};
use super::faults::{self, Bucket, Effect, Fault};
use super::operations::Operation;
use super::resource::Resource;
use super::{GROUP, SUBSCRIPTION};

#[derive(Clone, Debug)]
pub struct Settings {
    /// How long each long operation takes.
    pub operation_time: Duration,
    /// The seconds that a caller is told to wait between polls.
    pub poll_interval: u64,
    /// Operations are announced by `Location` alone, as Azure may do for all but VM and NIC PUTs.
    pub location_polling: bool,
    /// How long a NIC cannot be deleted after a VM that named it was refused. Azure takes 180 s.
    pub nic_reservation: Duration,
    /// How long Resource Graph takes to learn of a resource.
    pub graph_lag: Duration,
    pub page_size: usize,
    pub token_lifetime: Duration,
    /// With this many VMs, more are refused for quota.
    pub vm_quota: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            operation_time: Duration::from_millis(100),
            poll_interval: 1,
            location_polling: false,
            nic_reservation: Duration::from_secs(1),
            graph_lag: Duration::ZERO,
            page_size: 1000,
            token_lifetime: Duration::from_secs(3599),
            vm_quota: usize::MAX,
        }
    }
}

#[derive(Default)]
pub(super) struct Cloud {
    pub url: String,
    pub settings: Settings,
    /// By ID in lower case.
    pub resources: BTreeMap<String, Resource>,
    pub operations: Vec<Operation>,
    pub tokens: BTreeMap<String, std::time::Instant>,
    pub agreements: BTreeSet<String>,
    pub faults: Vec<Fault>,
    pub bucket: Option<Bucket>,
    pub requests: Vec<Request>,
    pub stalled: Vec<Call>,
    /// The name of every VM that was ever made, in order.
    pub launches: Vec<String>,
}

impl Cloud {
    /// `None` if the request is never to be answered.
    pub fn serve(&mut self, mut request: Request) -> Option<Reply> {
        self.settle();
        let admitted = self.admit(&request);
        let effect = admitted.is_ok().then(|| faults::strike(&mut self.faults, &request)).flatten();
        let outcome = admitted.and_then(|()| self.perform(&request, effect.as_ref()));
        let reply = match effect {
            Some(Effect::LoseReply) => Refusal::internal().into(),
            _ => outcome.unwrap_or_else(Reply::from),
        };
        request.status = reply.status;
        let stalls = matches!(effect, Some(Effect::Stall));
        self.stalled.extend(stalls.then_some(request.call));
        self.requests.push(request);
        (!stalls).then_some(reply)
    }

    fn admit(&mut self, request: &Request) -> Result<(), Refusal> {
        if request.call == Call::Token {
            return Ok(());
        }
        self.authenticate(request)?;
        if request.parameter("api-version").is_none() {
            return Err(Refusal::new(400, "MissingApiVersionParameter", "Give an api-version."));
        }
        let segment = |index: usize| request.segments.get(index).map_or("", String::as_str);
        if segment(0).eq_ignore_ascii_case("subscriptions") && segment(1) != SUBSCRIPTION {
            return Err(Refusal::new(404, "SubscriptionNotFound", "No such subscription."));
        }
        // Every group exists whose name begins like the usual one.
        if segment(2).eq_ignore_ascii_case("resourceGroups")
            && !segment(3).to_lowercase().starts_with(GROUP)
        {
            return Err(Refusal::new(404, "ResourceGroupNotFound", "No such resource group."));
        }
        self.bucket.as_mut().map_or(Ok(()), Bucket::take)
    }

    fn perform(&mut self, request: &Request, effect: Option<&Effect>) -> Outcome {
        match (request.call, effect) {
            (Call::Put(Kind::Vm), _) => self.put_vm(request, effect),
            (_, Some(Effect::Refuse(refusal))) => Err(refusal.clone()),
            (Call::Token, _) => Ok(self.issue_token(request)),
            (Call::Get(_), _) => self.get(request),
            (Call::Put(kind), _) => self.put_part(kind, request, effect),
            (Call::Delete(_), _) => self.delete(request, effect),
            (Call::Poll, _) => self.poll(request),
            (Call::GetImage, _) => self.get_image(request),
            (Call::GetAgreement, _) => Ok(self.get_agreement(request)),
            (Call::PutAgreement, _) => self.put_agreement(request),
            (Call::Query, _) => self.query(request),
            (Call::Unknown, _) => Err(Refusal::new(400, "InvalidResourceType", request.path())),
        }
    }

    pub fn find(&self, id: &str) -> Option<&Resource> {
        self.resources.get(&id.to_lowercase())
    }

    pub fn find_mut(&mut self, id: &str) -> Option<&mut Resource> {
        self.resources.get_mut(&id.to_lowercase())
    }

    pub fn insert(&mut self, resource: Resource) {
        self.resources.insert(resource.id.to_lowercase(), resource);
    }

    fn get(&self, request: &Request) -> Outcome {
        let resource = self.find(&request.path()).ok_or(Refusal::not_found(request.name()))?;
        Ok(Reply::new(200, resource.show(request.parameter("$expand") == Some("instanceView"))))
    }
}
