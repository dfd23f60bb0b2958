//! EC2's Query API: forms out, which the host signs, and XML back.

pub mod credentials;
mod failure;
mod instance;
mod params;
mod xml;

use std::{collections::BTreeSet, time::Duration};

use rootstock_guest_sdk::clouds::aws::{self, EC2_VERSION, STS_VERSION};
use rootstock_guest_sdk::{Class, Context, Error, Machine, Request, Result, all_pages};

pub use failure::Failure;
pub use instance::{Instance, Interface};
pub use params::Params;
pub use xml::Element;

/// EC2's limit for all filters of one request together.
const MAX_FILTER_VALUES: usize = 200;
/// A page is held whole as a tree, which for 1,000 instances would take over 15 MiB.
const PAGE_SIZE: u32 = 250;

/// A filter's name, and the literal values of which one must match.
pub type Filter<'a> = (&'a str, Vec<&'a str>);

pub struct Ec2<'a> {
    pub context: &'a Context,
    class: &'a Class,
    pub region: String,
}

impl<'a> Ec2<'a> {
    /// Needs nothing of the class but its region and credentials.
    pub fn new(context: &'a Context, class: &'a Class) -> Result<Self> {
        Ok(Self { context, class, region: aws::region(class)? })
    }

    pub fn provider_id(&self, instance_id: &str) -> String {
        format!("aws:///{}/{instance_id}", self.region)
    }

    /// Not finding an instance proves nothing if its provider ID names another region's zone.
    pub fn check_region_of(&self, machine: &Machine) -> Result<()> {
        let place = machine.provider_id.as_deref().and_then(|id| id.rsplit('/').nth(1));
        match place.filter(|place| !place.is_empty() && !place.starts_with(&self.region)) {
            Some(place) => Err(Error::invalid(
                "providerSpec.region",
                format!("is {}, but the Machine's instance is in {place}", self.region),
            )),
            None => Ok(()),
        }
    }

    pub fn call(&self, action: &str, params: Params) -> Result<Element, Failure> {
        self.call_service("ec2", EC2_VERSION, action, params)
    }

    /// Asks STS, which needs no permission for that.
    pub fn account_id(&self) -> Result<String> {
        const ACTION: &str = "GetCallerIdentity";
        let key = format!("account/{}", credentials::fingerprint(self.class));
        self.context.cached(&key, Duration::from_hours(24), || {
            let reply = self.call_service("sts", STS_VERSION, ACTION, Params::default())?;
            match reply.text("GetCallerIdentityResult/Account").trim() {
                "" => Err(Error::internal(format!("{ACTION}: the reply names no account"))),
                id => Ok(id.to_owned()),
            }
        })
    }

    fn call_service(
        &self,
        service: &str,
        version: &str,
        action: &str,
        params: Params,
    ) -> Result<Element, Failure> {
        let url = aws::url(&|name| self.context.env(name), service, &self.region);
        let head = [("Action".into(), action.into()), ("Version".into(), version.into())];
        let request = Request::post(url).with_form(head.into_iter().chain(params.into_pairs()));
        let response = self.context.send(&request).map_err(|error| error.context(action))?;
        let is_answer = |root: &Element| root.name.strip_suffix("Response") == Some(action);
        match str::from_utf8(&response.body).ok().and_then(xml::parse) {
            Some(root) if response.is_success() && is_answer(&root) => Ok(root),
            document => Err(Failure::of(action, &response, document.as_ref())),
        }
    }

    /// The instances that pass all filters.
    pub fn describe(&self, filters: &[Filter]) -> Result<Vec<Instance>, Failure> {
        let (mut instances, mut ids) = (Vec::new(), BTreeSet::new());
        self.pages("DescribeInstances", filters, &mut |page| {
            // The order is not stable, so an instance can come on two pages.
            let fresh = |instance: &Instance| ids.insert(instance.id.clone());
            instances.extend(Instance::all_on(page)?.into_iter().filter(fresh));
            Ok(())
        })?;
        Ok(instances)
    }

    /// Hands every page to `take`, or fails.
    pub fn pages(
        &self,
        action: &str,
        filters: &[Filter],
        take: &mut dyn FnMut(&Element) -> Result<()>,
    ) -> Result<(), Failure> {
        let mut query = Params::default();
        for (number, (name, values)) in (1..).zip(filters) {
            query.put(&format!("Filter.{number}.Name"), name);
            for (position, value) in (1..).zip(values) {
                query.put(&format!("Filter.{number}.Value.{position}"), literal(value));
            }
        }
        query.put("MaxResults", PAGE_SIZE);
        let page = |token: Option<&str>| {
            let mut params = query.clone();
            params.put_some("NextToken", token);
            let page = self.call(action, params)?;
            Ok((vec![take(&page)?], Some(page.text("nextToken").to_owned())))
        };
        all_pages(page).map(drop)
    }

    /// Like [`describe`](Self::describe), with one more filter that may have any number of values.
    pub fn describe_any(
        &self,
        name: &str,
        values: &[&str],
        others: &[Filter],
    ) -> Result<Vec<Instance>> {
        let taken: usize = others.iter().map(|(_, values)| values.len()).sum();
        let mut instances = Vec::new();
        for chunk in values.chunks(MAX_FILTER_VALUES.saturating_sub(taken).max(1)) {
            instances.extend(self.describe(&[&[(name, chunk.to_vec())], others].concat())?);
        }
        Ok(instances)
    }

    /// A filter, unlike `InstanceId.N`, does not fail the whole request for one unknown ID.
    pub fn with_ids(&self, ids: &[&str]) -> Result<Vec<Instance>> {
        let mut found = Vec::new();
        for chunk in ids.chunks(MAX_FILTER_VALUES) {
            found.extend(match self.describe(&[("instance-id", chunk.to_vec())]) {
                Err(failure) if failure.is_outage() => self.with_ids_unfiltered(chunk)?,
                outcome => outcome?,
            });
        }
        found.retain(|instance| ids.contains(&instance.id.as_str()));
        Ok(found)
    }

    /// While any zone is down, EC2 answers only requests that name instances of other zones.
    fn with_ids_unfiltered(&self, ids: &[&str]) -> Result<Vec<Instance>> {
        let mut params = Params::default();
        for (number, id) in (1..).zip(ids) {
            params.put(&format!("InstanceId.{number}"), id);
        }
        match self.call("DescribeInstances", params) {
            Ok(page) => Instance::all_on(&page),
            Err(failure) if !failure.is_unknown_instance() => Err(failure.into()),
            Err(_) if ids.len() == 1 => Ok(Vec::new()),
            Err(_) => {
                let (first, second) = ids.split_at(ids.len() / 2);
                let mut found = self.with_ids_unfiltered(first)?;
                found.extend(self.with_ids_unfiltered(second)?);
                Ok(found)
            }
        }
    }

    pub fn with_client_tokens(&self, tokens: &[&str]) -> Result<Vec<Instance>> {
        let mut found = self.describe_any("client-token", tokens, &[])?;
        found.retain(|instance| tokens.contains(&instance.client_token.as_str()));
        Ok(found)
    }
}

/// Disarms the wildcards of a filter value.
fn literal(value: &str) -> String {
    value.replace('\\', "\\\\").replace('*', "\\*").replace('?', "\\?")
}
