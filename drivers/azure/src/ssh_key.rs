//! A public key whose private half nobody has, for a class that names none: Azure insists on one.

use std::time::Duration;

use crypto_bigint::{U1024, U2048};
use crypto_primes::hazmat::MillerRabin;
use rootstock_guest_sdk::{Context, Result, encoding::base64};

const LARGEST_TRIAL_DIVISOR: u32 = 2000;
const EXPONENT: [u8; 3] = [1, 0, 1];

/// Costly to make and of no use to anyone, so VMs share one for a while.
pub fn throw_away(context: &Context) -> Result<String> {
    context.cached("ssh-key", Duration::from_hours(24), || {
        let modulus: U2048 = prime(context).concatenating_mul(&prime(context));
        // The leading zero marks the modulus as positive.
        let modulus = [&[0], modulus.to_be_bytes().as_ref()].concat();
        let mut blob = Vec::new();
        for field in [b"ssh-rsa".as_slice(), &EXPONENT, &modulus] {
            blob.extend((field.len() as u32).to_be_bytes());
            blob.extend(field);
        }
        Ok(format!("ssh-rsa {}", base64(&blob)))
    })
}

/// The library's own search would add tables too large for a ConfigMap.
fn prime(context: &Context) -> U1024 {
    loop {
        let mut bytes = context.random(U1024::BYTES);
        // With both top bits set, the product of two primes has the full length.
        bytes[0] |= 0xc0;
        let has_factor = |divisor: u32| {
            bytes.iter().fold(0, |rest, byte| (rest << 8 | u32::from(*byte)) % divisor) == 0
        };
        if (2..LARGEST_TRIAL_DIVISOR).any(has_factor) {
            continue;
        }
        // One round is ample for a random number of this size.
        let candidate = U1024::from_be_slice(&bytes);
        let test = candidate.to_odd().into_option().map(MillerRabin::new);
        if test.is_some_and(|test| test.test_base_two().is_probably_prime()) {
            return candidate;
        }
    }
}
