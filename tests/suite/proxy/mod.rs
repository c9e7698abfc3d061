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
mod passing;
mod settings;
mod shards;
mod transparency;
