//! The cloud drivers, natively, against damaged classes, step state and replies.

use rootstock_driver_aws::Aws;
use rootstock_driver_azure::Azure;
use rootstock_driver_gcp::Gcp;
use rootstock_driver_openstack::OpenStack;
use rootstock_guest_sdk::testing::TestHost;
use rootstock_guest_sdk::{Class, Error, Launch, Machine, Operation, Response};
use serde_json::Value;

use crate::dice::*;
use crate::sound_clouds::{Cloud, class};

/// A cloud that goes on for longer than this is cut off, as the host's time limit would do.
const MOST_REQUESTS: usize = 30;

fn cloud<C: Cloud>(mut spoil: impl FnMut(String) -> Response + 'static) -> TestHost {
    let (host, mut requests) = (TestHost::new(), 0);
    host.serve(move |request| {
        requests += 1;
        if requests > MOST_REQUESTS {
            return Err(Error::unavailable("cut off"));
        }
        Ok(spoil(C::reply(request)))
    });
    host
}

/// Whether a call of any kind succeeds.
fn any_call<C: Cloud>(random: &mut Rng, host: &TestHost, class: &Class) -> bool {
    let mut machine = Machine::new("m");
    if random.bool() {
        let damaged = damage_text(random, C::PROVIDER_ID);
        machine = machine.with_provider_id(pick(random, &[C::PROVIDER_ID, &damaged]));
    }
    let operation = pick(random, &[Operation::Create, Operation::Initialize, Operation::Delete]);
    let machine =
        machine.with_state(operation, random.bool().then(|| value(random, 2).to_string()));
    let (context, launch) = (host.context(), Launch::new("boot"));
    match random.u8(..7) {
        0 => C::create(&context, class, &machine, &launch).is_ok(),
        1 => C::create(&context, class, &machine, &launch.known_absent()).is_ok(),
        2 => C::initialize(&context, class, &machine).is_ok(),
        3 => C::status(&context, class, &machine).is_ok(),
        4 => C::delete(&context, class, &machine).is_ok(),
        5 => C::statuses(&context, class, &vec![machine; 4]).is_ok(),
        _ => C::list(&context, class).is_ok(),
    }
}

fn survives_damaged_classes<C: Cloud>() {
    cases_accepting(600, |random| {
        let mut spec = C::spec();
        damage_value(random, &mut spec);
        // Without a key Azure's driver makes one, which takes seconds in an unoptimised build.
        let has_key = |spec: &Value| spec.to_string().contains("ssh-rsa");
        if has_key(&spec) != has_key(&C::spec()) {
            return false;
        }
        let (class, host) = (class::<C>(&spec), cloud::<C>(|body| Response::new(200, body)));
        let validation = C::validate(&host.context(), &class);
        assert_eq!(host.requests(), []);
        any_call::<C>(random, &host, &class);
        validation.errors.is_empty()
    });
}

fn survives_damaged_replies<C: Cloud>() {
    cases_accepting(1000, |random| {
        let mut dice = random.fork();
        let host = cloud::<C>(move |body| {
            let body = match (dice.u8(..3), body.parse::<Value>()) {
                (0, _) => body,
                (1, Ok(mut json)) => {
                    damage_value(&mut dice, &mut json);
                    json.to_string()
                }
                _ => damage_text(&mut dice, &body),
            };
            Response::new(pick(&mut dice, &[200, 200, 200, 200, 202, 400, 404, 429, 500]), body)
                .with_header(
                    pick(&mut dice, &["location", "azure-asyncoperation", "retry-after"]),
                    text(&mut dice),
                )
        });
        any_call::<C>(random, &host, &class::<C>(&C::spec()))
    });
}

/// A VM that seemed absent would be launched again, or left behind.
fn takes_no_half_reply_for_absence<C: Cloud>() {
    let (class, machine) = (class::<C>(&C::spec()), Machine::new("m"));
    let whole = cloud::<C>(|body| Response::new(200, body));
    assert!(C::status(&whole.context(), &class, &machine).unwrap().is_some());
    assert_eq!(C::list(&whole.context(), &class).unwrap().len(), 1);
    cases(300, |random| {
        let mut dice = random.fork();
        let host = cloud::<C>(move |body| match body.contains("access_token") {
            true => Response::new(200, body),
            false => Response::new(200, &body[..dice.usize(..body.len())]),
        });
        assert_ne!(C::status(&host.context(), &class, &machine), Ok(None));
        assert!(C::list(&host.context(), &class).is_err());
    });
}

#[test]
fn no_class_makes_a_driver_panic() {
    survives_damaged_classes::<Aws>();
    survives_damaged_classes::<Azure>();
    survives_damaged_classes::<Gcp>();
    survives_damaged_classes::<OpenStack>();
}

#[test]
fn no_reply_makes_a_driver_panic() {
    survives_damaged_replies::<Aws>();
    survives_damaged_replies::<Azure>();
    survives_damaged_replies::<Gcp>();
    survives_damaged_replies::<OpenStack>();
}

#[test]
fn a_reply_that_is_cut_short_is_never_taken_for_absence() {
    takes_no_half_reply_for_absence::<Aws>();
    takes_no_half_reply_for_absence::<Azure>();
    takes_no_half_reply_for_absence::<Gcp>();
    takes_no_half_reply_for_absence::<OpenStack>();
}
