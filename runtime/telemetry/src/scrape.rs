//! One answer to Prometheus: the meters, and the figures that were read for it.

use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

use crate::Meters;
use crate::meters::register;

#[derive(Default)]
pub struct Scrape(Registry);

impl Scrape {
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    pub fn figure(&self, name: &str, help: &str, value: f64) {
        self.figures(name, help, [], [([], value)]);
    }

    /// A name that ends in `_total` is a counter's, and any other a gauge's. Rows with the same labels are added up.
    pub fn figures<'a, const LABELS: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; LABELS],
        rows: impl IntoIterator<Item = ([&'a str; LABELS], f64)>,
    ) {
        let (options, rows) = (Opts::new(name, help), rows.into_iter());
        if name.ends_with("_total") {
            let counters = register(&self.0, CounterVec::new(options, &labels));
            rows.for_each(|(labels, value)| counters.with_label_values(&labels).inc_by(value));
        } else {
            let gauges = register(&self.0, GaugeVec::new(options, &labels));
            rows.for_each(|(labels, value)| gauges.with_label_values(&labels).add(value));
        }
    }

    pub fn into_text(self, meters: &Meters) -> String {
        let families = [meters.registry.gather(), self.0.gather()].concat();
        TextEncoder::new().encode_to_string(&families).expect("a gathered family has a name and a metric")
    }
}
