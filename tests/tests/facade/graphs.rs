//! Graphs with fields: conversion and saving.

mod conversion;
mod saving;
