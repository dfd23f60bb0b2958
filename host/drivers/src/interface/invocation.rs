//! One call of a driver, with no waiting and no retry.

use jiff::Timestamp;
use rootstock_lifecycle::driver::{Answer, Class, ListedVm, Machine, Request, Validation, Vm};
use rootstock_sandbox::{Call, Driver, Grants, Tap, types};

use super::answer::{self, Failure};
use super::validation::validated;

pub struct Invocation<'a> {
    driver: &'a Driver,
    class: types::Class,
    mark: &'a str,
    pub(crate) call: Call<'a>,
}

impl<'a> Invocation<'a> {
    pub fn new(driver: &'a Driver, grants: &'a Grants, class: &Class) -> Self {
        Self { driver, class: wit_class(class), mark: "", call: driver.call(grants) }
    }

    /// Has the driver mark the VMs that it launches as this cluster's.
    pub fn for_cluster(mut self, mark: &'a str) -> Self {
        self.class.extensions.push((answer::CLUSTER_MARK.to_owned(), mark.to_owned()));
        Self { mark, ..self }
    }

    pub fn tap(self, tap: Option<Tap>) -> Self {
        Self { call: tap.into_iter().fold(self.call, Call::tap), ..self }
    }

    pub async fn ask(self, request: Request) -> Result<Answer, Failure> {
        let (class, driver) = (&self.class, self.driver);
        match request {
            Request::Validate => self.validate().await.map(Answer::Validated),
            Request::Create { machine, user_data, known_absent, bootstrap_secret } => {
                let machine = &wit_machine(machine);
                let launch =
                    &types::Launch { user_data: user_data.0, known_absent, ..<_>::default() };
                let call = self.call.hide(&bootstrap_secret.0);
                let mut answer =
                    answer::created(machine, call.create_machine(class, machine, launch).await?)?;
                if let Answer::Created { vm: Some(vm), .. } = &mut answer {
                    credit(driver, machine, vm);
                }
                Ok(answer)
            }
            Request::Initialize(machine) => {
                let machine = &wit_machine(machine);
                answer::initialized(self.call.initialize_machine(class, machine).await?)
            }
            Request::Status(machine) => {
                self.statuses(&[machine]).await?.remove(0).map(Answer::Status)
            }
            Request::Survey(machines) => {
                let answers = self.statuses(&machines).await?.into_iter();
                Ok(Answer::Surveyed(answers.map(|answer| Ok(answer?)).collect()))
            }
            Request::Notices => Ok(answer::notices(self.call.list_notices(class).await?)),
            Request::SetTags(machine, dropped) => {
                let progress = self.call.set_tags(class, &wit_machine(machine), &dropped).await?;
                Ok(Answer::Tagged(answer::progress(progress)))
            }
            Request::Delete(machine) => {
                let machine = &wit_machine(machine);
                answer::deleted(machine, self.call.delete_machine(class, machine).await?)
            }
            Request::List => self.list().await.map(Answer::Listed),
            Request::VolumeIds(volumes) => {
                answer::volume_ids(volumes.len(), self.call.get_volume_ids(class, &volumes).await?)
            }
        }
    }

    pub async fn validate(self) -> Result<Validation, Failure> {
        let validation = self.call.validate_class(&self.class).await?;
        Ok(validated(self.driver, &self.class.name, validation))
    }

    /// One result for each Machine, of which there may be up to [`largest_batch`](super::largest_batch).
    pub async fn statuses(
        self,
        machines: &[Machine],
    ) -> Result<Vec<Result<Option<Vm>, Failure>>, Failure> {
        let asked: Vec<_> = machines.iter().cloned().map(wit_machine).collect();
        let mut answers =
            answer::statuses(&asked, self.call.get_machine_status(&self.class, &asked).await?)?;
        for (machine, answer) in asked.iter().zip(&mut answers) {
            answer.iter_mut().flatten().for_each(|vm| credit(self.driver, machine, vm));
        }
        Ok(answers)
    }

    pub async fn list(self) -> Result<Vec<ListedVm>, Failure> {
        answer::listed(self.call.list_machines(&self.class).await?, self.mark, Timestamp::now())
    }
}

/// Names the driver that gives a Machine its provider ID.
fn credit(driver: &Driver, asked: &types::Machine, vm: &mut Vm) {
    let name = |it: &Driver| format!("{} {}", it.description().version, it.digest());
    vm.launched_by = asked.provider_id.is_none().then(|| match driver.overlay() {
        Some(overlay) => format!("{}, overlay {}", name(driver), name(&overlay)),
        None => name(driver),
    });
}

fn wit_class(class: &Class) -> types::Class {
    let mut extensions = vec![("namespace".to_owned(), class.namespace.clone())];
    extensions.extend(class.node_template.clone().map(|json| ("node-template".to_owned(), json)));
    types::Class {
        name: class.name.clone(),
        provider_spec: class.provider_spec.clone(),
        secret: class.secret.iter().map(|(key, value)| (key.clone(), value.0.clone())).collect(),
        extensions,
    }
}

fn wit_machine(machine: Machine) -> types::Machine {
    types::Machine {
        name: machine.name,
        uid: machine.uid,
        idempotency_key: machine.idempotency_key,
        provider_id: machine.provider_id,
        labels: machine.labels.into_iter().collect(),
        annotations: machine.annotations.into_iter().collect(),
        node_template: machine.node_template,
        state: machine.state.map(|state| types::StepState {
            operation: state.operation,
            data: state.data,
            extensions: Vec::new(),
        }),
        extensions: Vec::new(),
    }
}
