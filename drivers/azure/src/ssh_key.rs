//! A public key whose private half nobody has, for a class that names none: Azure insists on one.

use std::{num::NonZeroU32, time::Duration};

use crypto_bigint::{U1024, U2048};
use crypto_primes::{Flavor, hazmat::SmallFactorsSieve, is_prime};
use rootstock_guest_sdk::{Context, Result, encoding::base64};

const PRIME_BITS: NonZeroU32 = NonZeroU32::new(U1024::BITS).unwrap();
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

fn prime(context: &Context) -> U1024 {
    loop {
        let mut start = context.random(U1024::BYTES);
        // With both top bits set, the product of two primes has the full length.
        start[0] |= 0xc0;
        let sieve = SmallFactorsSieve::new(U1024::from_be_slice(&start), PRIME_BITS, false);
        if let Some(prime) = sieve.into_iter().flatten().find(|it| is_prime(Flavor::Any, it)) {
            return prime;
        }
    }
}
