//! What the Nodes of one set are to carry for a rollout.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marking {
    /// An old set's, while no rollout runs.
    Untouched,
    Current(Shield),
    Old {
        shield: Shield,
        tainted: bool,
        candidate: bool,
    },
}

/// What becomes of the annotation that keeps the autoscaler off a Node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shield {
    Raise,
    Leave,
    Lower,
}
