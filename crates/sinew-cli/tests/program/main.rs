//! Each rule of the `sinew` program, checked by running the real binary on small files.

mod commands;
mod downloads;
mod features;
mod fixtures;
mod formats;
mod held_out;
mod links;
mod lost_files;
mod meanings;
mod memory;
mod molecules;
mod onnx;
mod output;
mod promises;
mod proxies;
mod reading;
mod sampling;
mod sandbox;
mod several_labels;
mod slips;
mod sources;
mod spreadsheets;
mod tables;
mod training;
mod typed;
