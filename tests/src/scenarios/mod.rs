//! Runs of the real host that every [`Cloud`](crate::cloud::Cloud) must pass. Each installs the
//! driver and its classes in a fresh world, whose kubelets the cloud must have been started with.
//!
//! ```no_run
//! use rootstock_tests::{ec2::Ec2, harness::World, scenarios};
//!
//! # async fn example() {
//! let world = World::new().await;
//! let ec2 = Ec2::start(Some(world.kubelets.clone())).await;
//! let struck = scenarios::life_with_kills(&world, &ec2).await;
//! assert!(struck.contains("RunInstances"));
//! # }
//! ```

mod life;
mod setup;
mod silence;
mod strikes;

pub use life::{life, life_with_kills, life_with_lost_replies};
pub use setup::unhurried;
pub use silence::calls_in_a_silent_round;
