//! VMs and Nodes that no Machine claims: **careful-sweep**.

mod nodes;
mod removal;
mod sweep;
mod view;

pub use nodes::plan_node;
pub use sweep::Sweep;
pub use view::SweepView;
