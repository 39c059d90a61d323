#include "kernels/harness/judge.h"

#include "kernels/model/summation.h"

/* Whether each tally holds this trial's nonce, and was fed from every place of its tasks. */
static bool tasks_ran(const struct trial *trial)
{
    for (size_t i = 0; i < trial->n_duties; i++)
        trial->duties[i].tally->visited -= trial->duties[i].places;
    for (size_t i = 0; i < trial->n_duties; i++)
        if (trial->duties[i].tally->visited != 0 || trial->duties[i].tally->nonce != trial->nonce)
            return false;
    return true;
}

static bool covers_every_element(const struct check *check)
{
    const struct tally *tally = check->meter.tally;
    uint64_t elements = (uint64_t)extent_volume(check->comparison.got.extent);
    if (tally->screened == 0)
        return tally->compared == elements;
    return tally->screened == elements && tally->rechecked == tally->listed &&
           tally->compared > tally->rechecked;
}

static void judge_checks(struct trial *trial)
{
    for (size_t i = 0; i < trial->n_checks; i++) {
        const struct check *check = &trial->checks[i];
        if (!covers_every_element(check)) {
            trial_stop(trial, STATUS_ERROR, "the oracle did not check every element");
            return;
        }
        verdict_add_comparison(&trial->verdict, check->name, check->comparison.got,
                               check->meter.tally, check->faults);
    }
}

/* Whether rounding may move most elements by half their size, and the whole by all of it, so that
 * even zeros would be about right. */
static bool is_lost_in_rounding(const struct check *check)
{
    const struct tally *tally = check->meter.tally;
    return !check->is_residual && tally->excused > tally->compared / 2 &&
           ALLOWED_SIGMAS * squares_root(tally->expected) > squares_root(tally->values);
}

/* Whether the case's data or arithmetic are such that no element could have been found wrong.
 * The later outputs of an operation derive from its first, and are lost with it. */
static bool checks_are_empty(const struct trial *trial)
{
    uint64_t compared = 0, excused = 0, measured = 0;
    for (size_t i = 0; i < trial->n_checks; i++) {
        compared += trial->checks[i].meter.tally->compared;
        excused += trial->checks[i].meter.tally->excused;
        measured += trial->checks[i].meter.tally->measured;
    }
    bool has_own_limit = trial->verdict.limit_override > 0 && measured > 0;
    if (compared == 0 || has_own_limit)
        return false;
    return excused == compared || is_lost_in_rounding(&trial->checks[0]);
}

bool trial_judge(struct trial *trial)
{
    if (!tasks_ran(trial)) {
        trial_stop(trial, STATUS_ERROR, "the oracle did not prove that it ran");
        return true;
    }
    bool damaged = trial_find_damage(trial);
    judge_checks(trial);
    const struct op *op = op_of(trial->test->op);
    if (op->judge && !trial->stopped)
        op->judge(trial);
    if (trial->verdict.status == STATUS_PASS && checks_are_empty(trial))
        trial_stop(trial, STATUS_UNSUPPORTED,
                   "nothing can be checked: with these inputs almost any output would be right");
    return damaged;
}
