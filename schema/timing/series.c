#include "schema/timing/series.h"

#include <math.h>

#define LEAST_STEPS 7
#define GUESS_FREEDOM 30
/* A step is cut to this many times the median step, which is 3.4 deviations of normal noise. */
#define MOST_STEP_OVER_MEDIAN 5
/* The error of a median of normal values, over that of their mean. */
#define MEDIAN_ERROR 1.2533

static const double guessed_deviation[BACKENDS] = {[BACKEND_CPU] = 0.15, [BACKEND_CUDA] = 0.05};

struct noise noise_from_steps(const double *steps, size_t count, enum backend backend)
{
    if (count < LEAST_STEPS)
        return (struct noise){guessed_deviation[backend], GUESS_FREEDOM};
    g_autofree double *sizes = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        sizes[i] = fabs(steps[i]);
    double most = MOST_STEP_OVER_MEDIAN * median(sizes, count), squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(MIN(sizes[i], most), 2);
    /* Successive steps share a value, so three of them tell about as much as two. */
    return (struct noise){sqrt(squares / (double)count / 2), count * 2 / 3};
}

/* The noise already holds what differs between processes, however many kernels a call has. */
static struct ratio judge_levels(double before, double after, double error, struct noise noise,
                                 struct ratio_rules rules)
{
    return ratio_judge((struct estimate){after - before, error, noise.freedom},
                       margins_for(rules.backend, exp(before), LAUNCH_BIAS_US), rules.comparisons);
}

struct ratio ratio_unpaired(double before, double after, struct noise noise,
                            struct ratio_rules rules)
{
    return judge_levels(before, after, noise.deviation * M_SQRT2, noise, rules);
}

struct searcher {
    const double *values;
    struct noise noise;
    struct ratio_rules rules;
    GArray *points;
};

/* Adds a value to `count` sorted ones, and returns how far they all lie from their median. */
static double insert_and_measure(double *sorted, size_t count, double value)
{
    size_t place = count;
    for (; place > 0 && sorted[place - 1] > value; place--)
        sorted[place] = sorted[place - 1];
    sorted[place] = value;
    double sum = 0;
    for (size_t low = 0, high = count; low < high; low++, high--)
        sum += sorted[high] - sorted[low];
    return sum;
}

/* The cut that leaves the values nearest to their sides' medians. */
static size_t best_cut(const double *values, size_t count)
{
    g_autofree double *sorted = g_new(double, count), *costs = g_new0(double, count + 1);
    for (size_t cut = 1; cut <= count; cut++)
        costs[cut] = insert_and_measure(sorted, cut - 1, values[cut - 1]);
    for (size_t taken = 0; taken < count; taken++) {
        size_t cut = count - 1 - taken;
        costs[cut] += insert_and_measure(sorted, taken, values[cut]);
    }
    size_t best = LEAST_LEVEL_RUNS;
    for (size_t cut = best + 1; cut + LEAST_LEVEL_RUNS <= count; cut++)
        if (costs[cut] < costs[best])
            best = cut;
    return best;
}

/* Judges a cut between its neighbours, which are before and after it in the array. */
static struct change_point judge_cut(const struct searcher *searcher, const size_t *at)
{
    size_t first = at[-1], cut = at[0], end = at[1];
    double before = median(searcher->values + first, cut - first);
    double after = median(searcher->values + cut, end - cut);
    double error = MEDIAN_ERROR * searcher->noise.deviation *
                   sqrt(1 / (double)(cut - first) + 1 / (double)(end - cut));
    return (struct change_point){
        cut, exp(before), exp(after),
        judge_levels(before, after, error, searcher->noise, searcher->rules)};
}

/* Cuts the series all the way down, so that a change which was later undone is among the cuts. */
static void list_cuts(const double *values, size_t first, size_t end, GArray *cuts)
{
    if (end - first < 2 * (size_t)LEAST_LEVEL_RUNS)
        return;
    size_t cut = first + best_cut(values + first, end - first);
    list_cuts(values, first, cut, cuts);
    g_array_append_val(cuts, cut);
    list_cuts(values, cut, end, cuts);
}

/* The position of the least change among those that do not hold, or -1 if all hold. */
static int find_weakest(const GArray *points)
{
    int weakest = -1;
    double least = INFINITY;
    for (guint i = 0; i < points->len; i++) {
        struct ratio ratio = g_array_index(points, struct change_point, i).ratio;
        double size = fabs(log(ratio.value));
        if (ratio.speed < SPEED_SLOWER && size < least) {
            least = size;
            weakest = (int)i;
        }
    }
    return weakest;
}

/* Leaves a point for each cut but the series' two ends. */
static void drop_weak_cuts(const struct searcher *searcher, GArray *cuts)
{
    GArray *points = g_array_set_size(searcher->points, cuts->len - 2);
    const size_t *inner = &g_array_index(cuts, size_t, 1);
    for (guint i = 0; i < points->len; i++)
        g_array_index(points, struct change_point, i) = judge_cut(searcher, inner + i);
    for (int weakest; (weakest = find_weakest(points)) >= 0;) {
        g_array_remove_index(points, (guint)weakest);
        g_array_remove_index(cuts, (guint)weakest + 1);
        /* Only its two neighbours have changed. */
        for (int i = MAX(weakest - 1, 0); i <= weakest && i < (int)points->len; i++)
            g_array_index(points, struct change_point, i) = judge_cut(searcher, inner + i);
    }
}

/* A cut that has since been dropped may have kept its neighbour from the right place. */
static void move_cuts(const double *values, GArray *cuts)
{
    size_t *at = (size_t *)(void *)cuts->data;
    for (guint i = 1; i + 1 < cuts->len; i++)
        at[i] = at[i - 1] + best_cut(values + at[i - 1], at[i + 1] - at[i - 1]);
}

void find_change_points(const double *values, size_t count, struct ratio_rules rules,
                        GArray *points)
{
    if (count < 2 * (size_t)LEAST_LEVEL_RUNS)
        return;
    g_autofree double *steps = g_new(double, count - 1);
    for (size_t i = 1; i < count; i++)
        steps[i - 1] = values[i] - values[i - 1];
    rules.comparisons = MAX(rules.comparisons, 1) * (int64_t)count; /* any place might be chosen */
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct change_point));
    struct searcher searcher = {values, noise_from_steps(steps, count - 1, rules.backend), rules,
                                found};

    g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_array_append_vals(cuts, &(size_t){0}, 1);
    list_cuts(values, 0, count, cuts);
    g_array_append_val(cuts, count);
    drop_weak_cuts(&searcher, cuts);
    move_cuts(values, cuts);
    drop_weak_cuts(&searcher, cuts);
    g_array_append_vals(points, found->data, found->len);
}
