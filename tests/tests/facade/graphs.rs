//! Graphs with fields: conversion and saving.

mod conversion;
mod limits;
mod saving;
mod sets;
mod threads;
