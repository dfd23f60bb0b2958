//! The rules for which the suite disturbs the cloud's replies.

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::StatusCode;
use rootstock_drivers::interface::{Failure, has_repeatable_launch};
use rootstock_lifecycle::driver::{Answer, Code, Deletion, ListedVm, Machine, Progress, Request};

use super::session::{NotApplicable, Session, without_id};
use super::taps::{self, Counter};

pub async fn doubt_is_an_error(session: &Session, machine: &Machine) -> Result<()> {
    gives_no_answer(&session.through(taps::unreachable()), machine)
        .await
        .context("with the cloud out of reach")
}

pub async fn errors_are_not_absence(session: &Session, machine: &Machine) -> Result<()> {
    for status in
        [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::SERVICE_UNAVAILABLE, StatusCode::FORBIDDEN]
    {
        let failing = session.through(taps::refusing(1, status));
        gives_no_answer(&failing, machine).await.with_context(|| format!("at {status}"))?;
    }
    Ok(())
}

async fn gives_no_answer(session: &Session, machine: &Machine) -> Result<()> {
    for (call, request) in [
        ("delete", Request::Delete(machine.clone())),
        ("delete by name", Request::Delete(without_id(machine))),
        ("status", Request::Status(machine.clone())),
        ("status by name", Request::Status(without_id(machine))),
        ("list", Request::List),
    ] {
        match session.call().ask(request).await {
            Ok(Answer::Deleted { progress: Deletion::Again(_), .. }) => {}
            Ok(_) => bail!("{call} gave an answer"),
            Err(Failure::Driver(error)) if error.code != Code::NotFound => {}
            Err(failure) => bail!("{call}: {failure}"),
        }
    }
    Ok(())
}

/// No request gets through, so the launch makes nothing.
pub async fn throttling_is_reported(session: &Session, machine: &Machine) -> Result<()> {
    let throttled = session.through(taps::refusing(1, StatusCode::TOO_MANY_REQUESTS));
    let launch = session.launch(session.machine("throttled"), true);
    for (call, request) in
        [("create", launch), ("status", Request::Status(machine.clone())), ("list", Request::List)]
    {
        match throttled.call().ask(request).await {
            Ok(Answer::Created { progress: Progress::Again(_), .. }) => {}
            Ok(_) => bail!("at 429 Too Many Requests, {call} gave an answer"),
            Err(Failure::Driver(error))
                if error.throttled && error.code != Code::ResourceExhausted => {}
            Err(failure) => bail!(
                "at 429 Too Many Requests, {call} was not throttled, or was out of capacity ({failure})"
            ),
        }
    }
    Ok(())
}

/// Goes on after each loss as the host would.
pub async fn lost_reply_makes_one_vm(session: &Session, machine: &mut Machine) -> Result<()> {
    let (losses, is_repeatable) =
        (Counter::default(), has_repeatable_launch(session.driver.description()));
    let (lossy, mut wait) =
        (session.through(taps::losing_replies(&losses)), session.wait("a provider ID"));
    let (mut is_absent, mut denies_launch) = (true, true);
    while machine.provider_id.is_none() {
        let (before, outcome) = (losses.get(), lossy.create_step(machine, is_absent).await);
        session.store(machine, "create", &outcome);
        denies_launch &= matches!(&outcome, Err(Failure::Driver(error)) if error.nothing_done);
        is_absent = is_repeatable || denies_launch;
        let find = async || session.live_vm(&without_id(machine)).await;
        match outcome {
            Ok(Answer::Created { progress: Progress::Again(after), vm: None, .. }) => {
                wait.sleep(after).await?
            }
            Err(Failure::Driver(_)) if losses.get() > before && denies_launch => {
                ensure!(
                    find().await?.is_none(),
                    "after a lost reply it said that nothing was done, yet there is a VM"
                );
            }
            Err(Failure::Driver(_)) if losses.get() > before && is_repeatable => {}
            Err(Failure::Driver(_)) if losses.get() > before => {
                is_absent = session.eventually("status to find the VM", find).await.is_err();
            }
            outcome => drop(wait.answer(outcome).await.context("create-machine")?),
        }
    }
    session.create(machine, false).await?;
    let mut listed = until_listed(session, std::slice::from_ref(machine)).await?;
    listed.retain(|entry| entry.machine_name == machine.name);
    ensure!(listed.len() <= 1, "{} VMs were made", listed.len());
    Ok(())
}

/// With the size of a page, `live` is filled up to one more. Without, pages are made small.
pub async fn listing_is_complete(
    session: &Session,
    live: &[&Machine],
    page_size: Option<u16>,
) -> Result<()> {
    let mut live = Vec::from_iter(live.iter().copied().cloned());
    for number in 1..page_size.unwrap_or(0) {
        let mut machine = session.machine(&format!("page-{number}"));
        session.create(&mut machine, true).await?;
        live.push(machine);
    }
    until_listed(session, &live).await?;
    let paging =
        if page_size.is_some() { session.clone() } else { session.through(taps::small_pages()) };
    let (usual, paged) = (requests_to_list(session).await?.0, requests_to_list(&paging).await);
    let unpaged = || anyhow!(NotApplicable("the cloud makes no small pages; give --page-size"));
    let (requests, listed) =
        if page_size.is_some() { paged? } else { paged.map_err(|_| unpaged())? };
    let hint = "if the driver goes by the size that it asked for, give --page-size";
    is_whole(&listed, &live).with_context(|| format!("with pages of one VM ({hint})"))?;
    if requests <= usual && page_size.is_none() {
        return Err(unpaged());
    }
    match paging
        .through(taps::refusing(requests, StatusCode::SERVICE_UNAVAILABLE))
        .call()
        .list()
        .await
    {
        Ok(listed) => is_whole(&listed, &live).context("when its last page failed"),
        Err(_) => Ok(()),
    }
}

/// Of the call that succeeds.
async fn requests_to_list(session: &Session) -> Result<(usize, Vec<ListedVm>)> {
    let mut wait = session.wait("a listing");
    loop {
        let requests = Counter::default();
        if let Some(listed) =
            wait.answer(session.through(taps::counting(&requests)).call().list().await).await?
        {
            return Ok((requests.get(), listed));
        }
    }
}

async fn until_listed(session: &Session, live: &[Machine]) -> Result<Vec<ListedVm>> {
    let whole =
        async || Ok(Some(session.list().await?).filter(|listed| is_whole(listed, live).is_ok()));
    session.eventually("list to show every VM", whole).await
}

fn is_whole(listed: &[ListedVm], live: &[Machine]) -> Result<()> {
    let is_listed = |machine: &&Machine| {
        listed.iter().any(|it| machine.provider_id.as_ref() == Some(&it.provider_id))
    };
    live.iter()
        .find(|it| !is_listed(it))
        .map_or(Ok(()), |it| bail!("the listing lacks the VM of {}", it.name))
}

pub async fn notices_are_readable(session: &Session) -> Result<()> {
    ensure!(session.driver.lists_notices(), NotApplicable("it does not export notices"));
    let mut wait = session.wait("list-notices to answer");
    loop {
        let outcome = session.call().ask(Request::Notices).await;
        let lacks_right =
            matches!(&outcome, Err(Failure::Driver(it)) if it.code == Code::PermissionDenied);
        if lacks_right || wait.answer(outcome).await?.is_some() {
            break;
        }
    }
    let failing = session.through(taps::refusing(1, StatusCode::SERVICE_UNAVAILABLE));
    match failing.call().ask(Request::Notices).await {
        Ok(Answer::Notices { refusals, .. }) if refusals.is_empty() => {
            bail!("at 503 it answered that all is well")
        }
        Ok(_) | Err(Failure::Driver(_)) => Ok(()),
        Err(failure) => bail!(failure),
    }
}
