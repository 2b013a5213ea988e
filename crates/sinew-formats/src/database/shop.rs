//! A generated shop, to try things on and to measure with.

use std::path::Path;

use sinew_storage::Rng;
use sinew_table::internal::TableExt;
use sinew_table::{DataColumn, Table, format_time};

/// The size of the shop that is built in.
pub const USUAL_CUSTOMERS: usize = 1000;

const DAY: f64 = 86_400.0;
/// The shop opens on the first day of 2023, and its tables are copied two years later.
const OPENING: f64 = 1_672_531_200.0;
const END: f64 = OPENING + 731.0 * DAY;
const LAST_SIGNUP: f64 = OPENING + 500.0 * DAY;
const CUSTOMERS_PER_PRODUCT: usize = 100;
const MIN_PRODUCTS: usize = 200;
const CATEGORIES: [&str; 8] = [
    "books", "coffee", "garden", "kitchen", "music", "sports", "tools", "toys",
];
const REGIONS: [&str; 4] = ["north", "east", "south", "west"];
const CHANNELS: [&str; 3] = ["app", "web", "phone"];
const TOPICS: [&str; 3] = ["delivery", "payment", "advice"];
/// The goods of the first supplier are faulty.
const SUPPLIERS: usize = 20;
/// The chance that a customer stays away after a faulty product, and after any other.
const LEAVES: [f64; 2] = [0.75, 0.004];
const MEAN_DAYS_AWAY: f64 = 110.0;
const MEAN_DAYS_BETWEEN_ORDERS: f64 = 7.2;

/// Whether `path` is the name of the built-in shop, and of no file.
pub fn is_generated_shop(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref();
    path.as_os_str().eq_ignore_ascii_case("shop") && !path.exists()
}

/// The tables `customers`, `products`, `orders` and `tickets` of a shop that does not exist, with about 50 orders for
/// each customer over two years.
///
/// Two things are planted. A customer who buys from the supplier `S00` usually stays away for months, which only the
/// products of their orders show. And each customer has a favourite category.
pub fn generated_shop(customers: usize, seed: u64) -> Vec<(String, Table)> {
    let mut rng = Rng::new(seed);
    let products = (customers / CUSTOMERS_PER_PRODUCT).max(MIN_PRODUCTS);
    let prices = Vec::from_iter((0..products).map(|_| (1900.0 * spread(&mut rng, 0.7)).round()));
    let mut signups =
        Vec::from_iter((0..customers).map(|_| OPENING + rng.uniform() * (LAST_SIGNUP - OPENING)));
    signups.sort_by(f64::total_cmp);
    let mut history = History::default();
    for (customer, &signup) in signups.iter().enumerate() {
        history.add_customer(customer, signup, products, &mut rng);
    }
    let tables = [
        ("customers", customer_table(&signups, &mut rng)),
        ("orders", order_table(history.orders, &prices, &mut rng)),
        ("products", product_table(&prices)),
        ("tickets", ticket_table(history.tickets)),
    ];
    tables.map(|(name, table)| (name.to_owned(), table)).into()
}

struct Order {
    time: f64,
    customer: u32,
    product: u32,
}

struct Ticket {
    time: f64,
    customer: u32,
    topic: &'static str,
}

#[derive(Default)]
struct History {
    orders: Vec<Order>,
    tickets: Vec<Ticket>,
}

impl History {
    fn add_customer(&mut self, customer: usize, signup: f64, products: usize, rng: &mut Rng) {
        let customer = customer as u32;
        let pace = MEAN_DAYS_BETWEEN_ORDERS * spread(rng, 0.5);
        let favourite = rng.below(CATEGORIES.len());
        let mut time = signup + wait(rng, pace);
        while time < END {
            let product = if rng.uniform() < 0.7 {
                // The product of two draws makes the first products of a category its best sellers.
                let place = rng.uniform() * rng.uniform() * (products / CATEGORIES.len()) as f64;
                place as usize * CATEGORIES.len() + favourite
            } else {
                rng.below(products)
            };
            let is_faulty = supplier(product, products) == 0;
            let product = product as u32;
            self.orders.push(Order {
                time,
                customer,
                product,
            });
            if rng.uniform() < if is_faulty { 0.3 } else { 0.02 } {
                let topic = if is_faulty {
                    "fault"
                } else {
                    pick(rng, &TOPICS)
                };
                let time = time + DAY + wait(rng, 4.0);
                self.tickets.extend((time < END).then_some(Ticket {
                    time,
                    customer,
                    topic,
                }));
            }
            if rng.uniform() < LEAVES[usize::from(!is_faulty)] {
                time += 45.0 * DAY + wait(rng, MEAN_DAYS_AWAY - 45.0);
            }
            time += wait(rng, pace);
        }
    }
}

/// Each supplier has products in every category. The faulty one has no best sellers, in a shop of any size.
fn supplier(product: usize, products: usize) -> usize {
    let place = product * MIN_PRODUCTS / products / CATEGORIES.len();
    (place + 8) % SUPPLIERS
}

fn customer_table(signups: &[f64], rng: &mut Rng) -> Table {
    let rows = || 0..signups.len();
    table([
        ids("customer_id", rows()),
        DataColumn::from_texts("region", rows().map(|_| pick(rng, &REGIONS))),
        DataColumn::from_integers("age", rows().map(|_| 18 + rng.below(60) as i64)),
        DataColumn::from_texts("signup_date", signups.iter().map(|&time| date(time))),
    ])
}

fn product_table(prices: &[f64]) -> Table {
    let rows = || 0..prices.len();
    table([
        ids("product_id", rows()),
        DataColumn::from_texts(
            "category",
            rows().map(|row| CATEGORIES[row % CATEGORIES.len()]),
        ),
        DataColumn::from_texts(
            "supplier",
            rows().map(|row| format!("S{:02}", supplier(row, prices.len()))),
        ),
        DataColumn::from_numbers("price", prices.iter().map(|cents| cents / 100.0)),
    ])
}

fn order_table(mut orders: Vec<Order>, prices: &[f64], rng: &mut Rng) -> Table {
    orders.sort_by(|a, b| a.time.total_cmp(&b.time));
    let rows = || orders.iter();
    let amount =
        |order: &Order, count: usize| prices[order.product as usize] * count as f64 / 100.0;
    let delivery = |time: f64| {
        if time < END {
            date(time)
        } else {
            String::new()
        }
    };
    table([
        ids("order_id", 0..orders.len()),
        ids("customer_id", rows().map(|it| it.customer as usize)),
        ids("product_id", rows().map(|it| it.product as usize)),
        DataColumn::from_numbers("amount", rows().map(|it| amount(it, 1 + rng.below(3)))),
        DataColumn::from_texts("channel", rows().map(|_| pick(rng, &CHANNELS))),
        DataColumn::from_texts("ordered_at", rows().map(|it| format_time(it.time as i64))),
        DataColumn::from_texts(
            "delivered_at",
            rows().map(|it| delivery(it.time + DAY + wait(rng, 2.0))),
        ),
    ])
}

fn ticket_table(mut tickets: Vec<Ticket>) -> Table {
    tickets.sort_by(|a, b| a.time.total_cmp(&b.time));
    let rows = || tickets.iter();
    table([
        ids("ticket_id", 0..tickets.len()),
        ids("customer_id", rows().map(|it| it.customer as usize)),
        DataColumn::from_texts("topic", rows().map(|it| it.topic)),
        DataColumn::from_texts("created_at", rows().map(|it| format_time(it.time as i64))),
    ])
}

/// The columns are equally long.
fn table<const N: usize>(columns: [DataColumn; N]) -> Table {
    let mut table = Table::with_rows(columns[0].num_rows());
    table.columns_mut().extend(columns);
    table
}

fn ids(name: &str, rows: impl Iterator<Item = usize>) -> DataColumn {
    DataColumn::from_integers(name, rows.map(|row| row as i64 + 1))
}

fn date(time: f64) -> String {
    format_time(((time / DAY).floor() * DAY) as i64)
}

fn pick(rng: &mut Rng, words: &[&'static str]) -> &'static str {
    words[rng.below(words.len())]
}

/// The seconds until something that happens at random, on average after `days`.
fn wait(rng: &mut Rng, days: f64) -> f64 {
    -libm::log(1.0 - rng.uniform()) * days * DAY
}

/// A factor around 1, whose logarithm has this deviation.
fn spread(rng: &mut Rng, deviation: f64) -> f64 {
    libm::exp(deviation * rng.normal())
}
