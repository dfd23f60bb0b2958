//! What is shipped: the chart, the image, the monitoring files and the release archives; the
//! guide to installing them, and `rootstock doctor`.

mod chart;
mod dist;
mod doctor;
mod guide;
mod image;
mod monitoring;
mod pod;
mod production;
