use ndarray::{Array1, Array2};

use super::cohort::Start;
use super::types::Types;
use super::{Settings, average, cohort};
use crate::control::{Cancel, Error};

const GENES: usize = 60;
const SETTINGS: Settings = Settings { offset: 0.1, detection_limit: 1.0, random_gaps: 1.0 };

/// Three types with twenty markers each.
fn levels() -> Array2<f64> {
    Array2::from_shape_fn((GENES, 3), |(gene, kind)| if gene % 3 == kind { 5.0 + gene as f64 } else { 0.5 })
}

fn types() -> Types {
    Types::new(levels().view(), Array2::from_elem((GENES, 3), 0.1).view(), Array2::zeros((GENES, 0)).view(), vec![])
        .unwrap()
}

fn fit_cohort(y: &Array2<f64>, cancel: &Cancel) -> Result<Array2<f64>, Error> {
    let covariance = Array2::eye(3);
    let start = Start {
        point: &[0.0; 3],
        covariance: covariance.view(),
        baseline: &[1e-9; GENES],
        baseline_variance: &[0.1; GENES],
        weights: &[1.0; GENES],
    };
    cohort::fit(types(), y.view(), &vec![1.0; y.ncols()], &Vec::from_iter(0..y.ncols()), &start, &SETTINGS, cancel)
}

#[test]
fn the_average_recovers_amounts_despite_outliers() {
    let amounts = [0.2, 1.0, 3.0];
    let mut mean = levels().dot(&Array1::from(amounts.to_vec())).to_vec();
    mean[..4].iter_mut().for_each(|value| *value *= 30.0);
    let fitted = average::fit(&types(), &mean, &SETTINGS, None, &Cancel::default()).unwrap();
    for (log_amount, amount) in fitted.point.iter().zip(amounts) {
        assert!((log_amount.exp() / amount - 1.0).abs() < 1e-3, "{:?}", fitted.point);
    }
}

#[test]
fn a_cohort_divides_out_the_response_of_each_gene() {
    let amounts = Array2::from_shape_fn((3, 12), |(kind, sample)| 0.3 + ((sample * (kind + 2)) % 7) as f64 / 4.0);
    let mut y = levels().dot(&amounts);
    y.indexed_iter_mut().for_each(|((gene, _), value)| *value *= [0.5, 0.8, 1.0, 1.25, 2.0][gene % 5]);
    y[[3, 2]] = f64::NAN;
    let rows = fit_cohort(&y, &Cancel::default()).unwrap();
    for ((kind, sample), amount) in amounts.indexed_iter() {
        let change = rows[[sample, kind]] - rows[[0, kind]];
        assert!((change - (amount / amounts[[kind, 0]]).ln()).abs() < 0.03, "{rows}");
    }
}

#[test]
fn bad_shapes_and_cancelling_are_errors() {
    assert!(matches!(fit_cohort(&Array2::ones((GENES + 1, 2)), &Cancel::default()), Err(Error::Invalid(_))));
    let cancel = Cancel::default();
    cancel.set();
    assert_eq!(fit_cohort(&Array2::ones((GENES, 2)), &cancel), Err(Error::Cancelled));
}
