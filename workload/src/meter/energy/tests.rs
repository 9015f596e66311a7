use std::fs;

use super::super::sensor::pmic_watts;
use super::*;

/// A mock of `/sys`.
struct Sys(tempfile::TempDir);

impl Sys {
    fn with(files: &[(&str, &str)]) -> Self {
        let sys = Self(tempfile::tempdir().unwrap());
        sys.write(files);
        sys
    }

    fn write(&self, files: &[(&str, &str)]) {
        for (name, value) in files {
            let path = self.0.path().join("class").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{value}\n")).unwrap();
        }
    }

    /// Ten handshakes in two seconds, during which these files change.
    fn measure(&self, source: &str, later: &[(&str, &str)]) -> Result<Option<Energy>, EnergyError> {
        let mut meter = EnergyMeter::open_under(self.0.path(), &source.parse().unwrap())?;
        meter.sample(Duration::from_secs(1));
        self.write(later);
        meter.sample(Duration::from_secs(3));
        meter.finish(10)
    }
}

#[test]
fn rapl_adds_up_the_packages_once_each_across_a_wrap() {
    let sys = Sys::with(&[
        ("powercap/intel-rapl:0/name", "package-0"),
        ("powercap/intel-rapl:0/energy_uj", "99000000"),
        ("powercap/intel-rapl:0/max_energy_range_uj", "100000000"),
        ("powercap/intel-rapl:1/name", "package-1"),
        ("powercap/intel-rapl:1/energy_uj", "0"),
        ("powercap/intel-rapl:0:0/name", "core"),
        ("powercap/intel-rapl:0:0/energy_uj", "0"),
        ("powercap/intel-rapl-mmio:0/name", "package-0"),
        ("powercap/intel-rapl-mmio:0/energy_uj", "0"),
    ]);
    let later = [
        ("powercap/intel-rapl:0/energy_uj", "2000000"),
        ("powercap/intel-rapl:1/energy_uj", "5000000"),
        ("powercap/intel-rapl:0:0/energy_uj", "1000000"),
        ("powercap/intel-rapl-mmio:0/energy_uj", "3000000"),
    ];
    let expected = Energy {
        meter: "rapl".into(),
        joules: 8.0,
        joules_per_handshake: Some(0.8),
        mean_watts: 4.0,
    };
    assert_eq!(sys.measure("auto", &later), Ok(Some(expected)));
    let standing = sys.measure("auto", &[]).unwrap_err();
    assert_eq!(standing.to_string(), "the meter rapl measured no energy");
}

#[test]
fn hwmon_takes_the_boards_monitor_and_a_gpu_only_by_name() {
    let sys = Sys::with(&[
        ("hwmon/hwmon0/name", "amdgpu"),
        ("hwmon/hwmon0/power1_average", "30000000"),
    ]);
    assert_eq!(sys.measure("auto", &[]), Ok(None));
    let unnamed = sys.measure("hwmon", &[]).unwrap_err();
    assert!(unnamed.to_string().ends_with("meters: hwmon:amdgpu"));
    assert_eq!(
        sys.measure("hwmon:amdgpu", &[]).unwrap().unwrap().joules,
        60.0
    );

    sys.write(&[
        ("hwmon/hwmon1/name", "ina3221"),
        ("hwmon/hwmon1/in1_input", "5000"),
        ("hwmon/hwmon1/curr1_input", "1000"),
    ]);
    let energy = sys.measure("auto", &[("hwmon/hwmon1/curr1_input", "2000")]);
    let energy = energy.unwrap().unwrap();
    assert_eq!(
        (energy.meter.as_str(), energy.joules),
        ("hwmon:ina3221", 15.0)
    );
}

#[test]
fn a_meter_that_is_missing_or_fails_gives_no_figure() {
    let sys = Sys::with(&[]);
    assert_eq!(sys.measure("auto", &[]), Ok(None));
    for named in ["rapl", "pmic", "hwmon", "absent.csv"] {
        assert!(sys.measure(named, &[]).is_err(), "{named}");
    }
    let counter = "hwmon/hwmon0/energy1_input";
    sys.write(&[("hwmon/hwmon0/name", "ina238"), (counter, "7")]);
    assert_eq!(sys.measure("off", &[(counter, "9")]), Ok(None));
    let failed = sys.measure("auto", &[(counter, "")]).unwrap_err();
    assert!(failed.to_string().ends_with("holds no number"));
}

#[test]
fn the_pmic_sums_the_rails_that_have_both_readings() {
    let listing = "   3V3_SYS_A current(1)=0.25000000A\n  VDD_CORE_A current(7)=4.00000000A\n   \
                   3V3_SYS_V volt(9)=3.00000000V\n  VDD_CORE_V volt(15)=0.75000000V\n     \
                   EXT5V_V volt(24)=5.10000000V\n";
    assert_eq!(pmic_watts(listing), Some(3.75));
    assert_eq!(
        pmic_watts("error=1 error_msg=\"Command not registered\""),
        None
    );
}

#[test]
fn an_acpi_meter_is_found_under_its_device() {
    let sys = Sys::with(&[
        ("hwmon/hwmon0/device/name", "power_meter"),
        ("hwmon/hwmon0/device/power1_average", "90000000"),
    ]);
    assert_eq!(sys.measure("auto", &[]).unwrap().unwrap().mean_watts, 90.0);
}

#[test]
fn a_jetsons_labels_say_which_rails_make_up_the_whole() {
    let measure = |chips: &[&[(&str, u32)]]| {
        let sys = Sys::with(&[]);
        for (chip, rails) in chips.iter().enumerate() {
            sys.write(&[(&format!("hwmon/hwmon{chip}/name"), "ina3221")]);
            for (channel, (label, watts)) in (1..).zip(*rails) {
                let file = |kind, item| format!("hwmon/hwmon{chip}/{kind}{channel}_{item}");
                sys.write(&[
                    (&file("in", "label"), label),
                    (&file("in", "input"), "1000"),
                    (&file("curr", "input"), &(watts * 1000).to_string()),
                ]);
            }
        }
        let energy = sys.measure("auto", &[]).unwrap().unwrap();
        (energy.meter, energy.mean_watts)
    };
    let module = [("VDD_GPU_SOC", 4), ("VDD_CPU_CV", 2), ("VIN_SYS_5V0", 5)];
    let agx_orin = measure(&[&[("NC", 0), ("VDDQ_VDD2_1V8AO", 1)], &module]);
    assert_eq!(
        agx_orin.0,
        "hwmon:ina3221 (VDD_GPU_SOC+VDD_CPU_CV+VIN_SYS_5V0)"
    );
    assert_eq!(agx_orin.1, 11.0);
    assert_eq!(measure(&[&[("VDD_SOC", 2), ("VDD_IN", 7)]]).1, 7.0);
}
