//! Handshakes as a Parquet table, with the columns of the CSV.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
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
    buffers: Vec<Buffer>,
    rows: usize,
}

/// One column of the row group to come. Only the vector of its type is used.
struct Buffer {
    column: &'static Column,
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
            buffers: columns(predicted).map(Buffer::new).collect(),
            rows: 0,
        })
    }

    /// Adds a row, and writes a row group to `out` when one is full.
    pub fn add(&mut self, handshake: &Handshake, out: &mut impl Write) -> io::Result<()> {
        self.buffers
            .iter_mut()
            .for_each(|buffer| buffer.add(handshake));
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
        while let Some((mut writer, buffer)) = group.next_column()?.zip(buffers.next()) {
            buffer.drain_into(&mut writer)?;
            writer.close()?;
        }
        self.rows = 0;
        group.close().map(drop)
    }
}

impl Buffer {
    fn new(column: &'static Column) -> Self {
        Self {
            column,
            present: Vec::new(),
            texts: Vec::new(),
            integers: Vec::new(),
            floats: Vec::new(),
            flags: Vec::new(),
        }
    }

    fn add(&mut self, handshake: &Handshake) {
        let added = match &self.column.value {
            Value::Text(get) => get(handshake).map(|text| {
                // Most texts repeat from row to row, and a clone shares its bytes.
                let same = self
                    .texts
                    .last()
                    .filter(|last| last.data() == text.as_bytes())
                    .cloned();
                self.texts
                    .push(same.unwrap_or_else(|| text.into_owned().into_bytes().into()));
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

    fn drain_into(&mut self, writer: &mut SerializedColumnWriter<'_>) -> Result<()> {
        fn drain<T: DataType>(
            values: &mut Vec<T::T>,
            present: &mut Vec<i16>,
            writer: &mut SerializedColumnWriter<'_>,
        ) -> Result<()> {
            writer
                .typed::<T>()
                .write_batch(values, Some(present), None)?;
            values.clear();
            present.clear();
            Ok(())
        }
        let present = &mut self.present;
        match self.column.value {
            Value::Text(_) => drain::<ByteArrayType>(&mut self.texts, present, writer),
            Value::Integer(_) | Value::Time(_) => {
                drain::<Int64Type>(&mut self.integers, present, writer)
            }
            Value::Float(_) => drain::<DoubleType>(&mut self.floats, present, writer),
            Value::Flag(_) => drain::<BoolType>(&mut self.flags, present, writer),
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
    let builder = Type::primitive_type_builder(&column.name, physical);
    let builder = builder
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical);
    builder.build().map(Arc::new)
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
