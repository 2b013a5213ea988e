//! What the compressed buffers of an Arrow stream unpack to. The decoder unpacks a whole batch at once, so this is
//! found before it starts.

use std::io::{Read, Seek, SeekFrom};

use arrow_ipc::root_as_message;

/// The sum of the declared sizes, up to the first thing that is no message. Damage is left for the decoder to report.
pub fn unpacked_bytes(stream: &mut (impl Read + Seek)) -> u64 {
    std::iter::from_fn(|| of_next_message(stream)).fold(0, u64::saturating_add)
}

fn of_next_message(stream: &mut (impl Read + Seek)) -> Option<u64> {
    // Padding and a mark may stand before the length.
    let mut words = std::iter::from_fn(|| next_bytes(stream).map(i32::from_le_bytes));
    let length = words.find(|word| !matches!(word, 0 | -1))?;
    let mut header = Vec::new();
    let mut limited = stream.by_ref().take(length.try_into().ok()?);
    limited.read_to_end(&mut header).ok()?;
    let message = root_as_message(&header).ok()?;
    let body = stream.stream_position().ok()?;
    let in_body = |offset: i64| Some(SeekFrom::Start(body.checked_add(offset.try_into().ok()?)?));

    let batch = message
        .header_as_record_batch()
        .or_else(|| message.header_as_dictionary_batch()?.data());
    let compressed = batch.filter(|batch| batch.compression().is_some());
    let buffers = compressed.and_then(|batch| batch.buffers());
    let mut sum = 0u64;
    for buffer in buffers.into_iter().flatten().filter(|it| it.length() > 0) {
        stream.seek(in_body(buffer.offset())?).ok()?;
        // -1 stands for a buffer that was left as it is.
        let size = i64::from_le_bytes(next_bytes(stream)?);
        sum = sum.saturating_add(size.try_into().unwrap_or(0));
    }
    stream.seek(in_body(message.bodyLength())?).ok()?;
    Some(sum)
}

fn next_bytes<const N: usize>(stream: &mut impl Read) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).ok().map(|()| bytes)
}
