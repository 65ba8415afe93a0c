"""Let Optuna choose a booster's parameters. The flights are read and encoded once, for all its trials.

It needs `optuna`, and the data that `flights.py` writes.

    python examples/optuna_search.py build/flights/data 20
"""

import sys

import optuna

import disttree


def main(folder: str, n_trials: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with disttree.Dataset(folder, "arrival") as data:

        def held_out_loss(trial: optuna.Trial) -> float:
            booster = disttree.GradientBoostingClassifier(
                n_estimators=trial.suggest_int("n_estimators", 10, 40),
                learning_rate=trial.suggest_float("learning_rate", 0.05, 0.5, log=True),
                max_depth=trial.suggest_int("max_depth", 2, 6),
            )
            loss = disttree.cross_validate(booster, data, cv=3, scoring="log_loss")["test_score"].mean()
            print(f"Trial {trial.number}: log loss {loss:.4f} with {trial.params}", flush=True)
            return loss

        study = optuna.create_study(direction="minimize", sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(held_out_loss, n_trials)
        best = disttree.GradientBoostingClassifier(**study.best_params).fit(data)
    print(
        f"Best: log loss {study.best_value:.4f}, with {best.get_n_leaves():,} leaves on {data.n_rows:,} rows"
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 20)
