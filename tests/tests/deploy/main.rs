//! What is shipped: the chart, the image, the monitoring files and the release archives.

mod chart;
mod dist;
mod image;
mod monitoring;
mod pod;
mod production;
