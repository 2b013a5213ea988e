// Drivers may assume that no value is NaN or infinite, and their own functions lose most digits near 0.
// So special values are told by their bits, and small arguments go through series.

// The compiler cannot see that this is `x`, so it cannot fuse or reorder the operations around it. That is why a
// value has the same bits whether it is stored or computed again.
fn opaque(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ numbers[0][0]);
}

fn infinity() -> f32 {
    return bitcast<f32>(0x7f800000u ^ numbers[0][0]);
}

fn not_a_number() -> f32 {
    return bitcast<f32>(0x7fc00000u ^ numbers[0][0]);
}

fn magnitude(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) & 0x7fffffffu);
}

// `x`, negated if `other` is negative.
fn with_sign(x: f32, other: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ (bitcast<u32>(other) & 0x80000000u));
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) < 0x7f800000u;
}

fn are_ordered(a: f32, b: f32) -> bool {
    return !(is_nan(a) | is_nan(b));
}

fn keep_nan(x: f32, result: f32) -> f32 {
    return select(result, x, is_nan(x));
}

// From 2^23 on, every float is whole already.
fn keep_whole(x: f32, result: f32) -> f32 {
    return select(result, x, (bitcast<u32>(x) & 0x7fffffffu) >= 0x4b000000u);
}

// Whether a term takes the place of the extreme so far. NaN beats every number, and the lower position wins a tie.
fn wins(term: f32, position: u32, best: f32, best_position: u32, is_beyond: bool) -> bool {
    let is_earlier = position < best_position;
    let among_numbers = is_beyond | ((term == best) & is_earlier);
    let with_nan = is_nan(term) & (!is_nan(best) | is_earlier);
    let beats = select(with_nan, among_numbers, are_ordered(term, best));
    return (position != 0xffffffffu) & ((best_position == 0xffffffffu) | beats);
}

fn square_root(x: f32) -> f32 {
    let root = select(x, sqrt(x), is_finite(x) & (x != 0.0));
    return select(root, not_a_number(), x < 0.0);
}

fn exponential(x: f32) -> f32 {
    let in_range = select(exp(x), 0.0, x < -87.33);
    return keep_nan(x, select(in_range, infinity(), x > 88.72));
}

// Taylor's series near 0.
fn expm1(x: f32) -> f32 {
    let tail = 1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0));
    let series = x + x * x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * tail)));
    return keep_nan(x, select(exponential(x) - 1.0, series, abs(x) < 0.35));
}

// log(1 + x) = 2 artanh(x / (2 + x)), by its series, for `x` from -0.3 to 0.3.
fn log_near_one(x: f32) -> f32 {
    let s = x / (2.0 + x);
    let q = s * s;
    return 2.0 * s * (1.0 + q * (1.0 / 3.0 + q * (1.0 / 5.0 + q * (1.0 / 7.0 + q * (1.0 / 9.0)))));
}

fn logarithm(x: f32) -> f32 {
    let less_one = opaque(x - 1.0);
    let ordinary = select(log(x), log_near_one(less_one), abs(less_one) < 0.3);
    let from_zero = select(select(x, ordinary, is_finite(x)), with_sign(infinity(), opaque(-1.0)), x == 0.0);
    return keep_nan(x, select(from_zero, not_a_number(), x < 0.0));
}

fn log1p(x: f32) -> f32 {
    return keep_nan(x, select(logarithm(opaque(1.0 + x)), log_near_one(x), abs(x) < 0.3));
}

fn hyperbolic_tangent(x: f32) -> f32 {
    let e = opaque(expm1(-2.0 * min(abs(x), 20.0)));
    return keep_nan(x, with_sign(magnitude(e / (e + 2.0)), x));
}

fn sigmoid(x: f32) -> f32 {
    let e = exponential(-abs(x));
    return keep_nan(x, select(1.0, e, x < 0.0) / (1.0 + e));
}

fn softplus(x: f32) -> f32 {
    return keep_nan(x, select(x, 0.0, x < 0.0) + log1p(exponential(-abs(x))));
}

// Taylor's series near 0, and formula 7.1.26 of Abramowitz and Stegun elsewhere.
fn erf(x: f32) -> f32 {
    let a = min(abs(x), 6.0);
    let q = a * a;
    let tail = -1.0 / 42.0 + q * (1.0 / 216.0 - q * (1.0 / 1320.0));
    let series = 1.1283791671 * a * (1.0 + q * (-1.0 / 3.0 + q * (0.1 + q * tail)));
    let t = 1.0 / (1.0 + 0.3275911 * a);
    let fit = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return keep_nan(x, with_sign(select(1.0 - fit * exp(-q), series, a < 0.5), x));
}

// sin(x + turn * π). Multiples of π are taken off in three parts, the first two with few enough digits to be exact.
fn turned_sine(x: f32, turn: f32) -> f32 {
    let half_turns = round(x * 0.318309886 + turn);
    let k = opaque(half_turns - turn);
    let rest = opaque(opaque(x - k * 3.140625) - k * 9.67502593994140625e-4) - k * 1.50995799e-7;
    let r = clamp(rest, -1.6, 1.6);
    let q = r * r;
    let tail = 1.0 / 362880.0 + q * (-1.0 / 39916800.0 + q * (1.0 / 6227020800.0));
    let series = clamp(r + r * q * (-1.0 / 6.0 + q * (1.0 / 120.0 + q * (-1.0 / 5040.0 + q * tail))), -1.0, 1.0);
    return select(not_a_number(), select(series, -series, fract(half_turns * 0.5) != 0.0), is_finite(x));
}

// A card's division may fall just short of an exact quotient.
fn divide_truncating(a: f32, b: f32) -> f32 {
    let quotient = opaque(a / b);
    let nearest = round(quotient);
    return keep_whole(quotient, select(trunc(quotient), nearest, nearest * b == a));
}

fn power(a: f32, b: f32) -> f32 {
    if !is_nan(b) {
        if b == 0.0 { return 1.0; }
        if b == 1.0 { return a; }
        if b == 2.0 { return a * a; }
    }
    if !is_nan(a) & (a == 1.0) { return 1.0; }
    if !are_ordered(a, b) { return not_a_number(); }
    let is_whole = keep_whole(b, floor(b)) == b;
    if is_finite(a) & (a < 0.0) & !is_whole { return not_a_number(); }
    let size = select(exponential(opaque(b * logarithm(magnitude(a)))), 1.0, a == -1.0);
    let is_odd = is_whole & is_finite(b) & (fract(b * 0.5) != 0.0);
    return select(size, with_sign(size, a), is_odd);
}

// The upper 32 bits of `a * b`.
fn high_product(a: u32, b: u32) -> u32 {
    let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u);
}

// The 24 bits that decide on dropping the element `id * width + column`. This is the CPU's hash, in 32-bit halves.
fn random_bits(id: u32, width: u32, column: u32, draw: vec2<u32>) -> u32 {
    let low = id * width + column;
    let high = high_product(id, width) + u32(low < column);
    var key = draw;
    if high != 0u {
        key ^= vec2(high * 0x7f4a7c15u, high_product(high, 0x7f4a7c15u) + high * 0x9e3779b9u);
    }
    let counter = low * 0x9e3779b9u + key.x;
    let bits = (counter ^ (counter >> 16u)) * 0x21f0aaadu;
    return ((bits ^ (bits >> 15u) ^ key.y) * 0x735a2d97u) >> 8u;
}
