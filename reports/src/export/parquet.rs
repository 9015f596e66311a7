//! Handshakes as a Parquet table, with the columns of the CSV.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use tlsprof_dissect::Handshake;

use super::columns::{Column, Value, columns};

/// Rows wait in memory until there are this many, which is about 15 MB.
const GROUP_ROWS: usize = 16_384;

/// Writes a table a row group at a time. It is readable only after [`Self::finish`].
pub struct ParquetRows {
    file: SerializedFileWriter<Vec<u8>>,
    buffers: Vec<(&'static Column, Buffer)>,
    rows: usize,
}

/// One column of the row group to come. Only the vector of its type is used.
#[derive(Default)]
struct Buffer {
    /// Parquet's definition levels: 1 for a value, 0 for a null.
    present: Vec<i16>,
    texts: Vec<ByteArray>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    flags: Vec<bool>,
}

impl ParquetRows {
    /// Starts a table, with or without the columns of a prediction.
    pub fn new(predicted: bool) -> io::Result<Self> {
        let fields = columns(predicted).map(field).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("handshake")
            .with_fields(fields)
            .build()?;
        // Page indexes would stay in memory until the end, and a group has one page anyway.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        Ok(Self {
            file: SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into())?,
            buffers: columns(predicted).map(|c| (c, Buffer::default())).collect(),
            rows: 0,
        })
    }

    /// Adds a row, and writes a row group to `out` when one is full.
    pub fn add(&mut self, handshake: &Handshake, out: &mut impl Write) -> io::Result<()> {
        for (column, buffer) in &mut self.buffers {
            buffer.add(column, handshake);
        }
        self.rows += 1;
        if self.rows == GROUP_ROWS {
            self.write_group()?;
            out.write_all(&std::mem::take(self.file.inner_mut()))?;
        }
        Ok(())
    }

    /// Writes the last rows and the footer.
    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        if self.rows > 0 {
            self.write_group()?;
        }
        out.write_all(&self.file.into_inner()?)
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        let mut buffers = self.buffers.iter_mut();
        while let Some((mut writer, (column, buffer))) = group.next_column()?.zip(buffers.next()) {
            std::mem::take(buffer).write(column, &mut writer)?;
            writer.close()?;
        }
        self.rows = 0;
        group.close().map(drop)
    }
}

impl Buffer {
    fn add(&mut self, column: &Column, handshake: &Handshake) {
        let added = match &column.value {
            Value::Text(get) => get(handshake).map(|text| {
                // Most texts repeat from row to row, and a clone shares its bytes.
                let text = match self.texts.last() {
                    Some(last) if last.data() == text.as_bytes() => last.clone(),
                    _ => text.into_owned().into_bytes().into(),
                };
                self.texts.push(text);
            }),
            Value::Integer(get) => get(handshake).map(|number| self.integers.push(number)),
            Value::Float(get) => get(handshake).map(|number| self.floats.push(number)),
            Value::Flag(get) => get(handshake).map(|flag| self.flags.push(flag)),
            Value::Time(get) => {
                get(handshake).map(|time| self.integers.push(time.nanos().div_euclid(1000)))
            }
        };
        self.present.push(added.is_some().into());
    }

    fn write(self, column: &Column, writer: &mut SerializedColumnWriter<'_>) -> Result<usize> {
        let present = Some(&self.present[..]);
        match column.value {
            Value::Text(_) => {
                (writer.typed::<ByteArrayType>()).write_batch(&self.texts, present, None)
            }
            Value::Integer(_) | Value::Time(_) => {
                (writer.typed::<Int64Type>()).write_batch(&self.integers, present, None)
            }
            Value::Float(_) => {
                (writer.typed::<DoubleType>()).write_batch(&self.floats, present, None)
            }
            Value::Flag(_) => (writer.typed::<BoolType>()).write_batch(&self.flags, present, None),
        }
    }
}

fn field(column: &Column) -> Result<Arc<Type>> {
    let (physical, logical) = match column.value {
        Value::Text(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Value::Integer(_) => (Physical::INT64, None),
        Value::Float(_) => (Physical::DOUBLE, None),
        Value::Flag(_) => (Physical::BOOLEAN, None),
        // Spark 3 and 4.0 refuse a file with nanoseconds.
        Value::Time(_) => (
            Physical::INT64,
            Some(LogicalType::timestamp(true, TimeUnit::MICROS)),
        ),
    };
    Type::primitive_type_builder(&column.name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical)
        .build()
        .map(Arc::new)
}

#[cfg(test)]
mod tests {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::RowAccessor;

    use super::*;

    #[test]
    fn values_and_nulls_stay_in_their_rows_across_groups() {
        let latency = |row: usize| (!row.is_multiple_of(3)).then_some(row as f64);
        let mut file = tempfile::tempfile().unwrap();
        let mut table = ParquetRows::new(false).unwrap();
        let mut handshake = Handshake::default();
        for row in 0..GROUP_ROWS + 5 {
            handshake.latency_us = latency(row);
            table.add(&handshake, &mut file).unwrap();
        }
        assert_ne!(
            file.metadata().unwrap().len(),
            0,
            "a full group leaves at once"
        );
        table.finish(&mut file).unwrap();
        let reader = SerializedFileReader::new(file).unwrap();
        assert_eq!(reader.num_row_groups(), 2);
        let place = columns(false)
            .position(|column| column.name == "latency_us")
            .unwrap();
        let last = reader.get_row_group(1).unwrap();
        let read: Vec<_> = last
            .get_row_iter(None)
            .unwrap()
            .map(|row| row.unwrap().get_double(place).ok())
            .collect();
        assert_eq!(
            read,
            Vec::from_iter((GROUP_ROWS..GROUP_ROWS + 5).map(latency))
        );
    }
}
