"""The scenarios that the sampler's constants were tuned on."""

from functools import partial

from validation.terms import populations as made
from validation.terms.scenario import Gaps, Scenario, among

_SLOPES, _PRODUCT = {"x": 0.5, "z": 0.5}, {"x": 0.5, "x:z": 0.5}
IN_X, IN_Y = {"x": Gaps("y")}, {"y": Gaps("x")}
IN_BOTH = {"x": Gaps("z", 0.3), "y": Gaps("z", 0.3, -1)}
_HIGH = "I(x %% 5 %in% c(0, 1))"

TUNED = {
    "additive; gaps in x": Scenario(made.additive, "y ~ x + z", _SLOPES, IN_X, additive=True),
    "additive logistic among 20": Scenario(
        among(20, made.additive_logistic),
        "y ~ x + z",
        {"x": 0.7},
        IN_X,
        bystanders=0.1,
        additive=True,
    ),
    "effect by sex; gaps in y": Scenario(made.by_sex, "y ~ x * z", {"x:z": 0.6}, IN_Y),
    "product; gaps in x": Scenario(made.product, "y ~ x * z", _PRODUCT, IN_X),
    "product; gaps in both": Scenario(made.product, "y ~ x * z", _PRODUCT, IN_BOTH),
    "product among 20": Scenario(
        among(20, made.product), "y ~ x * z", _PRODUCT, IN_X, bystanders=0.1
    ),
    "product among 60": Scenario(among(60, made.product), "y ~ x * z", _PRODUCT, IN_X),
    "U-shape; gaps in x": Scenario(made.u_shape, "y ~ x + I(x^2) + z", {"I(x^2)": 0.5}, IN_X),
    "two items, logistic": Scenario(made.two_items, "y ~ x * z", {"x:z": 1.2}, IN_X),
    "weighted slope": Scenario(
        made.oversampled, "y ~ x", {"x": 0.5}, IN_Y, design={"weights": "weight"}
    ),
    "Cox covariate": Scenario(made.cox, "Surv(t, d) ~ x + z", {"x": 1, "z": 0.5}, {"x": Gaps("z")}),
    "county codes": Scenario(
        made.counties, f"y ~ z + {_HIGH}", {f"{_HIGH}[T.True]": 0.7 * 5 / 3}, {"y": Gaps("z")}
    ),
    "skewed amounts": Scenario(
        made.amounts, "log(y) ~ log(x)", {"log(x)": 1}, {"y": Gaps("x", slope=0)}
    ),
    "gaps at one end": Scenario(
        made.strong, "y ~ x + z", {"Intercept": 0, "x": 1}, {"y": Gaps("x", slope=4)}
    ),
    "Poisson product": Scenario(
        made.counts, "y ~ x * z", {"x": 0.3, "x:z": 0.3}, IN_BOTH, "poisson"
    ),
    "random slopes": Scenario(
        made.schools, "y ~ x + z + (1 + x | school)", _SLOPES, IN_X, design={"groups": "school"}
    ),
    "NHANES pressure by sex": Scenario(
        made.pressure, "BPSysAve ~ age * male", ["age:male"], {"BPSysAve": Gaps("age")}
    ),
    "NHANES cholesterol curve": Scenario(
        made.cholesterol, "TotChol ~ age + I(age^2)", ["I(age^2)"], {"age": Gaps("TotChol")}
    ),
    "YRBS drinking by sex": Scenario(
        made.drinking,
        "drinks ~ smoked * male + age",
        ["smoked", "smoked:male"],
        {"smoked": Gaps("drinks")},
    ),
    "additive among 60; gaps in y": Scenario(
        among(60, made.additive), "y ~ x + z", _SLOPES, IN_Y, additive=True
    ),
    "logistic curve": Scenario(made.logistic_curve, "y ~ x + I(x^2) + z", {"I(x^2)": -0.7}, IN_X),
    "ordinal product; gaps in both": Scenario(
        made.ordinal_product, "y ~ x * z", {"x": 0.7, "x:z": -0.6}, IN_BOTH
    ),
    "NHANES diabetes by weight and age": Scenario(
        made.diabetes, "diabetes ~ BMI * age", ["BMI", "BMI:age"], {"BMI": Gaps("age")}
    ),
    "NHANES urine, log on log": Scenario(
        made.urine,
        "log(UrineFlow1) ~ log(UrineVol1) + age",
        ["log(UrineVol1)"],
        {"UrineFlow1": Gaps("age")},
    ),
    "YRBS growth by sex": Scenario(
        made.bodies,
        "height_m ~ age * male",
        ["age:male"],
        {"height_m": Gaps("weight_kg", 0.3), "age": Gaps("smoked", 0.2)},
    ),
    "product of two gaps": Scenario(
        made.product, "y ~ x * z", _PRODUCT, {"x": Gaps("y", 0.3), "z": Gaps("y", 0.3, -1)}
    ),
    "threshold; gaps in y": Scenario(
        made.threshold, "y ~ x + pmax(x, 0) + z", {"pmax(x, 0)": 0.8}, IN_Y
    ),
    "Cox product; gaps in treatment": Scenario(
        made.treated, "Surv(months, relapsed) ~ x * z", {"z": -0.6, "x:z": 0.4}, {"z": Gaps("x")}
    ),
    "curved counts; gaps in y": Scenario(
        made.curved_counts, "y ~ x + I(x^2) + z", {"I(x^2)": -0.2}, IN_Y, "poisson"
    ),
    "U-shape among 20; gaps in y": Scenario(
        among(20, made.u_shape), "y ~ x + I(x^2) + z", {"I(x^2)": 0.5}, IN_Y
    ),
    "NHANES lipids by weight and sex": Scenario(
        made.lipids, "DirectChol ~ BMI * male", ["BMI", "BMI:male"], {"BMI": Gaps("DirectChol")}
    ),
    "NHANES diastolic curve": Scenario(
        made.diastolic, "BPDiaAve ~ age + I(age^2)", ["I(age^2)"], {"BPDiaAve": Gaps("BPSysAve")}
    ),
    "three-way product; gaps in y": Scenario(made.three_way, "y ~ x * z * b", {"x:z:b": 0.5}, IN_Y),
    "product among 20; gaps in y": Scenario(among(20, made.product), "y ~ x * z", _PRODUCT, IN_Y),
    "NHANES weight by age": Scenario(
        made.heights, "Weight ~ Height + age + I(age^2)", ["I(age^2)"], {"age": Gaps("Height")}
    ),
    "product; gaps at random": Scenario(
        made.product, "y ~ x * z", _PRODUCT, dict.fromkeys("xyz", Gaps("z", 0.2, 0))
    ),
    "product with skewed errors": Scenario(
        made.skewed_product, "y ~ x * z", {"x": 0.4, "x:z": 0.4}, IN_X
    ),
    "line with skewed errors": Scenario(made.skewed_line, "y ~ x + z", {"x": 0.6}, IN_X),
    "U-shape, errors skewed right": Scenario(
        made.u_skewed_right, "y ~ x + I(x^2) + z", {"I(x^2)": 0.5}, IN_X
    ),
    "U-shape, errors skewed left": Scenario(
        made.u_skewed_left, "y ~ x + I(x^2) + z", {"I(x^2)": 0.5}, IN_X
    ),
    "Cox product; gaps in the time": Scenario(
        made.cox_product, "Surv(t, d) ~ x * z", {"x": 0.7, "x:z": 0.4}, {"t": Gaps("z")}
    ),
    "competing risks": Scenario(
        made.competing, "Surv(time, status == 1) ~ x + z", {"x": 0.7}, {"x": Gaps("z")}
    ),
    "staggered entry; gaps in the time": Scenario(
        made.staggered, "Surv(time, died) ~ x * z", {"x": 0.7, "x:z": 0.4}, {"time": Gaps("z")}
    ),
    "follow-up as a predictor; gaps in time and event": Scenario(
        partial(made.staggered, trend=0.4),
        "Surv(time, died) ~ x * z + end",
        {"x": 0.7, "end": 0.4},
        {"time": Gaps("z"), "died": Gaps("x", 0.25)},
    ),
    "ages at entry and exit; gaps in x and the exit": Scenario(
        made.register,
        "Surv(entry_age, exit_age, dead) ~ x * z",
        {"x": 0.5, "x:z": -0.3},
        {"x": Gaps("dead", 0.3), "exit_age": Gaps("z", 0.2)},
    ),
    "product; outcome measured twice": Scenario(
        made.measured_twice, "y ~ x * z", {"x": 0.5, "x:z": 0.5}, {"x": Gaps("z")}
    ),
}
