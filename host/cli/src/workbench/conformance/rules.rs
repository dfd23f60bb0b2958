//! What `wit/driver.wit` demands of a driver, as far as it can be seen from outside.

use anyhow::{Context, Result, bail, ensure};
use rootstock_drivers::interface::Failure;
use rootstock_drivers::interface::has_repeatable_launch;
use rootstock_lifecycle::driver::{Answer, Code, Machine, Progress, Request, StepState, VmState};

use super::session::{NotApplicable, Session, code, without_id};
use super::taps::Recording;

fn with_id_of(machine: Machine, other: &Machine) -> Machine {
    Machine { provider_id: other.provider_id.clone(), ..machine }
}

/// No cloud's class is a bare string.
fn with_broken_class(session: &Session) -> Session {
    session.with_spec(r#""not an object""#)
}

pub async fn validation_refuses_nonsense(session: &Session) -> Result<()> {
    let found = with_broken_class(session).call().validate().await?;
    ensure!(!found.errors.is_empty(), "a providerSpec that is a string was accepted");
    Ok(())
}

pub async fn foreign_volumes_have_no_id(session: &Session) -> Result<()> {
    let specs = ["{}", r#"{"csi":{"driver":"foreign.example","volumeHandle":"volume"}}"#];
    let ids = session.call().ask(Request::VolumeIds(specs.map(String::from).into())).await?;
    ensure!(ids == Answer::VolumeIds(vec![None; 2]), "volumes of other providers got {ids:?}");
    Ok(())
}

pub async fn unknown_machine_is_absent(session: &Session) -> Result<()> {
    let unknown = session.machine("unknown");
    let answers = session.statuses(std::slice::from_ref(&unknown)).await?;
    ensure!(answers == [None], "status found a Machine that was never made");
    let deleted = session.delete(&unknown).await?;
    ensure!(deleted.is_none(), "delete answered deleted for a Machine that was never made");
    Ok(())
}

/// Keeps the cloud's replies to the lookup that comes first.
pub async fn create_gives_a_vm(
    session: &Session,
    machine: &mut Machine,
    lookup: &Recording,
) -> Result<()> {
    session.through(lookup.recording()).live_vm(machine).await?;
    let vm = session.create(machine, true).await?;
    let id = &vm.provider_id;
    let reason = vm.reason.unwrap_or_default();
    ensure!(vm.state != VmState::Terminal, "{id} was terminal at once: {reason}");
    Ok(())
}

pub async fn initialize_is_repeatable(session: &Session, machine: &mut Machine) -> Result<()> {
    session.initialize(machine).await?;
    session.initialize(machine).await.context("when repeated")?;
    let initialized = async || Ok(session.live_vm(machine).await?.filter(|vm| vm.initialized));
    session.eventually("status to show the VM as initialized", initialized).await.map(drop)
}

pub async fn status_and_list_agree(session: &Session, machine: &Machine) -> Result<()> {
    let id = machine.provider_id.as_deref().unwrap_or_default();
    let asked = [machine.clone(), session.machine("unknown"), without_id(machine)];
    let answers = session.eventually("status to find the VM by ID and by name", async || {
        let answers = session.statuses(&asked).await?;
        Ok((answers.iter().flatten().count() >= 2).then_some(answers))
    });
    let answers = answers.await?;
    let ids: Vec<_> = answers.iter().map(|vm| vm.as_ref().map(|vm| &*vm.provider_id)).collect();
    ensure!(
        ids == [Some(id), None, Some(id)],
        "by ID, for an unknown name and by name, status gave {ids:?}"
    );

    let entry = session.eventually("list to show the VM", async || {
        let mut listed = session.list().await?.into_iter();
        Ok(listed.find(|entry| entry.provider_id == id || entry.machine_name == machine.name))
    });
    let entry = entry.await?;
    let (listed_id, name) = (entry.provider_id, entry.machine_name);
    ensure!(
        listed_id == id && name == machine.name,
        "{id} of {} is listed as {listed_id} of {name:?}",
        machine.name
    );
    Ok(())
}

/// As after a crash before the provider ID was stored, with and without a status that lags.
pub async fn repeated_create_makes_one_vm(
    session: &Session,
    machine: &Machine,
    lookup: &Recording,
) -> Result<()> {
    let first = machine.provider_id.as_deref().unwrap_or_default();
    for (mut repeat, known_absent, how) in [
        (machine.clone(), false, "with its provider ID"),
        (without_id(machine), false, "without its provider ID"),
        (without_id(machine), true, "after a status that missed the VM"),
    ] {
        // The host never asks this of a driver that has not declared it safe.
        if known_absent && !has_repeatable_launch(session.driver.description()) {
            continue;
        }
        if known_absent {
            // A driver's own second look would find the VM, unless that misses it too.
            let outcome = session.through(lookup.replaying()).create_step(&repeat, true).await;
            session.store(&mut repeat, "create", &outcome);
        }
        let vm = session.create(&mut repeat, false).await.context(how)?;
        ensure!(vm.provider_id == first, "{how}, create gave {} after {first}", vm.provider_id);
    }
    let mut listed = session.list().await?;
    listed.retain(|entry| entry.machine_name == machine.name);
    ensure!(listed.len() <= 1, "{} entries are listed for the Machine", listed.len());
    Ok(())
}

pub async fn errors_carry_the_right_codes(session: &Session, machine: &Machine) -> Result<()> {
    let outcome = with_broken_class(session).create_step(&session.machine("broken"), true).await;
    let error = outcome.err().context("create went ahead with a providerSpec that is a string")?;
    expect_code(&error, &[Code::InvalidArgument]).context("with a broken class")?;
    let mut anonymous = session.clone();
    anonymous.subject.class.secret.clear();
    let codes = [Code::InvalidArgument, Code::Unauthenticated, Code::PermissionDenied];
    match anonymous.call().ask(Request::Status(machine.clone())).await {
        // The cloud needs no credentials.
        Ok(Answer::Status(Some(_))) => Ok(()),
        Ok(_) => bail!("with an empty Secret, status answered absent for a live VM"),
        Err(error) => expect_code(&error, &codes).context("with an empty Secret"),
    }
}

fn expect_code(error: &Failure, right: &[Code]) -> Result<()> {
    let Some(code) = code(error) else { bail!("{error}") };
    ensure!(right.contains(&code), "the code was {code}, not one of {right:?} ({error})");
    Ok(())
}

/// The class's own keys are given as dropped too, so that those that mark the VM are at stake.
pub async fn tags_keep_the_vm_known(session: &Session, machine: &Machine) -> Result<()> {
    let field = session.call().validate().await?.tags_field;
    let field = field.ok_or_else(|| anyhow::anyhow!(NotApplicable("it does not export tags")))?;
    let spec: serde_json::Value = serde_json::from_str(&session.class.provider_spec)?;
    let first = field.split(',').next().unwrap_or_default();
    let tags = first.split('.').fold(&spec, |object, name| &object[name]);
    let own = tags.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let dropped = Vec::from_iter(own.chain(["Name", "never-set"]).map(str::to_owned));
    for dropped in [dropped, Vec::new()] {
        let mut wait = session.wait("set-tags to be done");
        loop {
            let outcome =
                session.call().ask(Request::SetTags(machine.clone(), dropped.clone())).await;
            match wait.answer(outcome).await.context("set-tags")? {
                Some(Answer::Tagged(Progress::Again(after))) => wait.sleep(after).await?,
                Some(_) => break,
                None => {}
            }
        }
        status_and_list_agree(session, machine).await.context("after set-tags")?;
    }
    Ok(())
}

/// Waits until neither status nor list shows the VM, which is then accounted for.
async fn until_gone(session: &Session, machine: &Machine) -> Result<()> {
    let gone = async || Ok(session.live_vm(machine).await?.is_none().then_some(()));
    session.eventually("status to show the deleted VM as absent or terminal", gone).await?;
    let unlisted = session.eventually("list to drop the deleted VM", async || {
        let listed = session.list().await?;
        let shown = listed.iter().any(|it| machine.provider_id.as_ref() == Some(&it.provider_id));
        Ok((!shown).then_some(()))
    });
    unlisted.await?;
    session.account_for(machine.provider_id.as_slice());
    Ok(())
}

/// `asked` is what delete is given, and `machine` has the provider ID that must go.
pub async fn deletes(session: &Session, asked: &Machine, machine: &Machine) -> Result<()> {
    session.eventually("status to find the VM", async || session.live_vm(asked).await).await?;
    let deleted = session.delete(asked).await?.context("delete found nothing of a live VM")?;
    let id = machine.provider_id.clone().unwrap_or_default();
    ensure!(deleted.contains(&id), "delete named {deleted:?}, not {id}");
    until_gone(session, machine).await
}

pub async fn delete_is_repeatable(session: &Session, deleted: &Machine) -> Result<()> {
    session.delete(&Machine { state: None, ..deleted.clone() }).await.map(drop)
}

pub async fn create_with_an_id_never_launches(session: &Session, deleted: &Machine) -> Result<()> {
    // A new idempotency key, so that the cloud cannot hide a launch.
    let restored = with_id_of(session.machine("restored"), deleted);
    for _ in 0..3 {
        if let Err(invalid @ (Failure::Invalid(_) | Failure::OtherVm(_))) =
            session.create_step(&restored, false).await
        {
            bail!("for a Machine whose VM is gone, {invalid}");
        }
    }
    for asked in [without_id(&restored), restored] {
        let vm = session.live_vm(&asked).await?;
        ensure!(vm.is_none(), "create launched for a Machine whose VM is gone");
    }
    Ok(())
}

/// An orphan may bear the name of a live Machine.
pub async fn delete_by_id_spares_a_namesake(
    session: &Session,
    deleted: &Machine,
    live: &mut Machine,
) -> Result<()> {
    session.create(live, false).await?;
    let seen = async || session.live_vm(live).await;
    session.eventually("status to find the VM", seen).await?;
    let orphan = Machine { name: live.name.clone(), ..Machine::default() };
    let deletion = session.delete(&with_id_of(orphan, deleted)).await;
    deletion.context("given one VM's ID and another's name")?;
    session.eventually("status to find the VM that only bore the name", seen).await.map(drop)
}

pub async fn delete_works_without_an_id(session: &Session, machine: &Machine) -> Result<()> {
    deletes(session, &without_id(machine), machine).await
}

pub async fn lost_state_is_survived(session: &Session) -> Result<()> {
    let mut forgetful = session.clone();
    forgetful.forgetful = true;
    let foreign = |operation: &str| {
        let data = "from another version".into();
        Some(StepState { operation: operation.into(), data })
    };
    let mut machine = Machine { state: foreign("create"), ..session.machine("3") };
    forgetful.create(&mut machine, false).await?;
    machine.state = foreign("initialize");
    forgetful.initialize(&mut machine).await?;
    session.eventually("status to find the VM", async || session.live_vm(&machine).await).await?;
    machine.state = foreign("delete");
    forgetful.delete(&machine).await?;
    until_gone(session, &machine).await?;
    let twin = session.live_vm(&without_id(&machine)).await?;
    ensure!(twin.is_none(), "a second VM was made");
    Ok(())
}
