//! `thumbup proxy`.

mod access;
mod caching;
mod cluster;
mod differential;
mod faults;
mod figures;
mod fixture;
mod freshness;
mod limits;
mod linearizability;
mod operating;
mod passing;
mod pooling;
mod settings;
mod shapes;
mod shards;
mod transparency;
