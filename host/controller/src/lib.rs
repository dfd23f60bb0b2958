//! Watches the clusters, asks lifecycle and performs its answers.
