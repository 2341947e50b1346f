"""Every constant of the default method, with its reason. See docs/models/checklists-adaptive.md."""

import numpy as np

# Bounds on time and memory.
MOST_SPECIES = 1_500  # rarer ones are judged like a species never seen
MOST_RECORDS = 500_000  # a larger program is fitted to a sample of its sites
MOST_CELLS = 20_000_000  # the same, for lists × species
MOST_ROWS = 100_000  # of a logistic regression, which has only some forty coefficients
MOST_RELATIVES = 10  # a species' commonest, as the sources of its false records
MOST_NAMED = 4  # further sources, which reviewers named
LISTS_AT_ONCE = 256

# Tallies.
FOLDS = 8  # a list is judged from the other seven eighths of the data
LARGEST_FOLD = 1 / 3  # of the lists. If outings give a larger one, as in a one-day event, ids decide.
PRIOR_REPORTS = 1.0  # added to the observed and the expected reports, so that a thin bin has a lift near 1
UNSEEN_REPORTS = 0.3  # added to a species' total, so that a new one is possible
SEASON_BINS, SEASON_WIDTH = 52, 2.0  # weeks, and the kernel's: migrants arrive within about a month
COVARIATE_BINS, COVARIATE_WIDTH = 20, 1.5  # quantiles, likewise
MOST_COVARIATES = 4
REGION_KILOMETRES, MOST_REGIONS = 10.0, 200  # cubes double in size until there are no more
PLACES_A_REGION = 4  # at least, or a region would be one site, and mislead about any new one
HOTSPOT_KILOMETRES, MOST_HOTSPOTS = 2.0, 300
HOTSPOT_LISTS = 3  # with fewer, the other folds seldom have one
MOST_COMPANIONS = 300  # the commonest species, which tell of the habitat

# The chance of a real sighting.
KNOTS = np.array([-8.0, -3.5, 1.0])  # logits at which each coefficient is free: rare, scarce and common
PENALTY = 1.0  # the precision of each coefficient's prior; it matters only in tiny programs
SILENCES = 0.03  # the least chance that a species missing from a list is sampled for the regression
SUREST = 3.0  # no species is taken to be missed on fewer than 1 list in 20: the logit's ceiling as a source
CONFIRMED = 2.0  # the logit that a reviewer's confirmation on another visit adds, until verdicts tell
BANDS = (0.001, 0.01, 0.1, 0.5, 1.0)  # the upper ends of the chances that the calibration check tells apart

# Mistakes. The routes are: a relative in place of the species, a relative beside it, any species at all.
FIRST_RATES = np.array([0.01, 0.003, 0.0005])  # false records for each real one
CASUAL = 2  # an incomplete list with no more records than this does not teach the shared rates
PRIOR_MISTAKES = 0.5  # the weight of FIRST_RATES
PAIR_CHANCES = 20  # sightings without a mistake that a pair's own rate starts from
UNREVIEWED = 15  # a verdict vouches for at most so many like mistakes, so that one cannot accuse a species
TURNS_MARGIN = 2  # a pair that takes turns may be charged with twice the mistakes that this showed
BY_CHANCE = 0.01  # a pair earns a rate once chance would this seldom give its verdicts: there are hundreds

# Observers.
CARELESSNESS = np.array([0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10])  # multipliers of the rates
PRIOR_OBSERVERS = 3  # the weight of the log-normal that their prior starts from
PRIOR_CENTRE, PRIOR_SPREAD = -0.7, 1.3  # of its log: a few observers make most of the mistakes
EXPERT = 2 / 3  # an expert errs at less than this share of the program's rate
# A label counts as a short record: a known expert made none of three mistakes, a known novice made two.
LABELLED = np.array([0 * CARELESSNESS, -3 * CARELESSNESS, 2 * np.log(CARELESSNESS) - CARELESSNESS])

# Counts.
PRIOR_COUNTS = 4  # a species' counts start from those of all species, with this weight
SLIPS = 0.002  # the share of counts that are taken to be some ten to a thousand times too high
DEGREES = 6  # of freedom of a log count's Student's t: real flocks have a heavy tail
# A count is unusual from this many times the typical one, if also among the highest RARE of all.
HIGH_COUNT = 5

# What reviewers want to see.
RARE = 0.005  # a species on a smaller share of lists, in the program or of lists like this one
RARE_HERE = 0.01  # the same for a place and season. It is wider, since smoothing blurs the edge of a range.
RARITY_WORTH = 0.3  # a look at a new species is worth as much as one at a record so likely to be wrong

# Fitting.
MOST_ROUNDS, RATE_STEPS = 5, 8  # a round is dear, and a step for the rates alone is cheap
TOLERANCE = 0.0003  # the objective's gain for each record, below which a further round changes no flag
VERDICT_PENALTY = np.array([2.0, 10, 10, 1, 2, 5, 10])  # for each of `scoring.VERDICT_FEATURES`
LEAST_ALTERNATIVE = 0.02  # the probability below which a species is not named in `likely_instead`
