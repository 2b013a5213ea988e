//! Writes the generated shop as Parquet files, at any size. 200,000 customers have about ten million orders.
//!
//! `cargo run --release --features parquet --example shop -- FOLDER [CUSTOMERS]`

use std::path::PathBuf;

use sinew::database::generated_shop;
use sinew::io::write_parquet;
use sinew::{Error, Result};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().map(PathBuf::from);
    let folder = folder.ok_or_else(|| Error::custom("usage: shop FOLDER [CUSTOMERS]"))?;
    let customers = arguments.next().map_or(Ok(1000), |count| count.parse());
    let customers = customers.map_err(Error::custom)?;
    std::fs::create_dir_all(&folder)?;
    for (name, table) in generated_shop(customers, 0) {
        write_parquet(folder.join(format!("{name}.parquet")), &table)?;
        println!("{name}: {} rows", table.num_rows());
    }
    Ok(())
}
