//! What the end-to-end tests share.

pub mod arm;
pub mod cloud;
pub mod component;
pub mod ec2;
pub mod gce;
pub mod harness;
pub mod openstack;
pub mod scenarios;
