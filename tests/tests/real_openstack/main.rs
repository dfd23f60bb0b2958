//! The OpenStack driver against OpenStack's own services. `make test-openstack` starts those, and
//! runs these tests one at a time, as they share a project.

mod conformance;
mod fence;
mod fleet;
mod project;
