//! Means with their uncertainty, and the interval of a difference between two.

/// A mean. Nothing is known of its noise if it comes from one observation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub(super) mean: f64,
    pub(super) noise: Option<Noise>,
}

/// The variance of a mean, and the degrees of freedom that it was found with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Noise {
    pub(super) variance: f64,
    pub(super) freedom: f64,
}

impl Estimate {
    /// Of what a run does not have at all.
    pub(super) const ABSENT: Self =
        Self { mean: 0.0, noise: Some(Noise { variance: 0.0, freedom: 1.0 }) };

    /// Of at least one independent observation.
    pub(super) fn of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let noise = Noise { variance: squares / (count - 1.0) / count, freedom: count - 1.0 };
        Self { mean, noise: (count > 1.0).then_some(noise) }
    }
}

/// The means of two sides, and the half width of the 95% interval of their difference.
pub(super) fn compare(sides: [&[Estimate]; 2]) -> ([f64; 2], Option<f64>) {
    let between = sides.map(|runs| Estimate::of(&Vec::from_iter(runs.iter().map(|it| it.mean))));
    let noises = [0, 1].map(|side| {
        let others = sides[1 - side].len() as f64;
        // Runs differ by more than their own noise shows. A lone run is taken to stray as far as
        // those of the other side do.
        let lent = between[1 - side].noise.map(|it| Noise { variance: it.variance * others, ..it });
        let candidates = [within(sides[side]), between[side].noise.or(lent)];
        candidates.into_iter().flatten().max_by(|a, b| a.variance.total_cmp(&b.variance))
    });
    let half_width = noises[0].zip(noises[1]).map(|(a, b)| {
        let variance = a.variance + b.variance;
        // Welch and Satterthwaite's degrees of freedom.
        let shares = a.variance.powi(2) / a.freedom + b.variance.powi(2) / b.freedom;
        if shares > 0.0 { student_975(variance.powi(2) / shares) * variance.sqrt() } else { 0.0 }
    });
    (between.map(|side| side.mean), half_width)
}

/// What the runs' own noise alone would leave in their mean.
fn within(runs: &[Estimate]) -> Option<Noise> {
    let count = runs.len() as f64;
    runs.iter().try_fold(Noise { variance: 0.0, freedom: 0.0 }, |sum, run| {
        let Noise { variance, freedom } = run.noise?;
        let variance = sum.variance + variance / count.powi(2);
        Some(Noise { variance, freedom: sum.freedom + freedom })
    })
}

/// The 97.5% point of Student's t: Fisher's series, which is within 0.2% from three degrees on.
fn student_975(freedom: f64) -> f64 {
    match (freedom + 1e-9).floor() {
        ..2.0 => 12.706,
        ..3.0 => 4.303,
        n => 1.95996 + (2.37228 + (2.82250 + (2.55585 + 1.58953 / n) / n) / n) / n,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_points_are_those_of_the_tables() {
        for (freedom, point) in [(1.0, 12.706), (3.0, 3.182), (10.0, 2.228), (120.0, 1.980)] {
            assert!((student_975(freedom) / point - 1.0).abs() < 0.002, "{freedom}");
        }
    }

    /// How many of 2,000 intervals hold the true difference. Each run strays by up to `between`.
    fn covered(runs: [usize; 2], between: f64) -> usize {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bell = move || random.f64() + random.f64() + random.f64() - 1.5;
        let mut side = |runs: usize, mean: f64| -> Vec<_> {
            let run = |_| {
                let own = mean + between * bell();
                Estimate::of(&Vec::from_iter((0..20).map(|_| own + bell())))
            };
            (0..runs).map(run).collect()
        };
        let holds = |_: &usize| {
            let ([before, after], half) = compare([&side(runs[0], 10.0), &side(runs[1], 12.0)]);
            (after - before - 2.0).abs() <= half.unwrap()
        };
        (0..2000).filter(holds).count()
    }

    #[test]
    fn intervals_hold_the_truth_nineteen_times_in_twenty() {
        assert!((1870..1930).contains(&covered([1, 1], 0.0)));
        assert!((1870..1960).contains(&covered([5, 5], 3.0)));
        assert!(covered([8, 1], 3.0) >= 1860);
    }

    #[test]
    fn single_observations_have_no_interval() {
        let once = [Estimate::of(&[5.0])];
        assert_eq!(compare([&once, &once]), ([5.0, 5.0], None));
    }
}
