"""The model's numbers that are not learnt, with their reasons. docs/models/adaptive.md has the equations."""

import numpy as np

DAY = 86_400.0
YEAR = 365.2425 * DAY

# Context. These bound what the service must fetch for a reading.
OWN = 6  # of the site's readings on each side: enough to see past a stuck run, and a week of silent days
OTHERS = 10  # readings of other sites; more of them repeat what these say
LINKS = 12  # sites that move with a site. It takes more than are used, as not all report each time.
LINKS_USED = 6  # which leaves room for the nearest sites
NEAREST = 8  # sites by distance
CLOSE = 3.0  # km: within it, distance hardly matters
FURTHEST = 200.0  # km: beyond it not even weather is shared
WINDOWS = 1800.0, 15 * DAY  # "at about that time" is half the usual gap between readings, within these

# Sites.
POWERS = 1.0, 0.5, 0.0  # the axes tried: the value, its root and its log
TAILS, STRAY = (4, 8, 30), 0.002  # the degrees of freedom tried with each, and the share left to chance
FEWEST_AT_SITE = 5  # readings. A site with fewer is treated as new.
SEASON_KNOTS, SITE_SEASON_KNOTS, HOUR_KNOTS, TREND_KNOTS = 24, 12, 8, 10
# A curve's penalties, in readings: towards 0, and towards the knot beside it.
SEASON_PENALTY, SITE_SEASON_PENALTY, TREND_PENALTY = (0.2, 1.0), (4.0, 6.0), (0.3, 5.0)
BACKFITS = 6  # rounds of fitting each curve in turn, and twice as many where bounds must be filled in
OUTLYING = 3.0  # in spreads: beyond it a reading counts less and less towards its site's curves
SPREAD_WORTH = 6.0  # in readings: the program's spread, against a site's own
BIAS_WORTH, NOISE_WORTH, REPEAT_WORTH = 30.0, 15.0, 20.0  # the same for a site's other terms
LINK_WORTH = 15.0  # in shared dates: no correlation, against the one seen
OWN_UNIT = 8.0  # in median deviations between sites: so far off, a site may be using another unit
MOST_LINKED = 1000  # sites, the busiest; the rest rely on distance
# An instrument's limit is this many times as common as the values beside it, with at most this share beyond.
PILED, FEWEST_PILED, BEYOND_PILE = 2.5, 8, 0.02
TRACE = 0.1  # of a step: what a trace stands for
# The share of zeros at which 0 gets a probability of its own: in any case, and if values come close to it.
FEWEST_ZEROS = 0.03, 0.003

# The local prior. Its four Gaussians make a skewed, heavy-tailed bell whose weights and shifts are learnt.
WIDTHS = np.array([0.6, 1.2, 2.6, 7.0])
SHAPE = np.array([0.45, 0.45, 0.09, 0.01])  # about a Student-t with 4 degrees of freedom
ANYWHERE = 2e-5  # the prior's share for any value in range, so that nothing is impossible
CALM = 0.05  # in squared spreads: less disagreement among clues is as good as none
STIFFNESS = 3.0  # the precision that holds each coefficient near its starting value
# The shares of training rows shown without later readings (a first answer), their site's, others', or any.
WITHOUT_LATER, WITHOUT_OWN, WITHOUT_OTHERS, WITHOUT_ANY = 0.2, 0.04, 0.04, 0.03
SPOILT = 0.01  # the share of clues that training replaces by a random value
SPARE_ZEROS = 0.005  # the share of readings that the fit may write off as false zeros, lest it learn them
ZEROS_AGREE = 0.5  # P(t = 0) is at least this times the squared share of zeros, whatever one clue says
LEAST_TRUST = 0.2  # a clue less likely than this to be right has no say, however great its weight
CLUE_DOUBT = 0.15  # the chance that a lone clue misleads; with n equal clues, to the power 2n - 1
BURST = 0.02  # the prior's share for the highest value that two other sites reached
STEP = 0.05  # and for a new level that the site's last two readings agree on
VAGUE = 20.0  # over the square of the readings learnt from: a further share for any value, while they are few
# The share of the near and wild ways' rates that counts in the fit. With all, the tails miss real oddities.
# With none, one gauge's repeated mistakes become the tail.
UNEXPLAINED = 0.2
NEARLY_ZERO = 0.03  # of P(t = 0): for values under one step, which a finer instrument gives in its place
FIT_STEPS = 50  # of L-BFGS in each round

# Rates of error before any data, as shares of all readings.
SLIP_SHARE = 0.003  # each familiar slip
FAULT_SHARE = 0.002  # a false zero, a stuck value, several days, a wrong day
COPIED = 0.001  # another site's value of that day; not learnt, since round values often coincide
NEAR_SHARE, WILD_SHARE = 0.02, 0.005
LEAST_UNEXPLAINED = 0.004, 0.002  # near and wild, without verdicts: only those can tell them from the tails
FEWEST_WET = 0.2  # those shares fall on the wet days, taken to be at least this share of all
DRY_MISREAD = 0.05  # of those rates, until verdicts show: rain where none was due is mostly a shower
WET_DAY = 1.0  # in spreads above the level: the amount from which a fault in a total counts
RATES_WORTH = 200.0  # in readings: those rates, against what unverified readings show
VERDICTS_WORTH = 1.5  # in errors of one way: what unverified readings show, against verdicts
# The most that odd digits say for a slipped point, with few verdicts and with many: kits change.
ODD_DIGITS = 3.0, 100.0
MISFIT = 1.4  # a slip must explain readings this much better to gain, or it would only mend the prior's shape
RATE_STEPS = 20  # of EM. What the data cannot tell apart stays near where it began.
VERDICT_STEPS = 10  # more with verdicts, where a line that only they show has to climb from near 0
USUAL_MISS, FEWEST_MISSES = 1.2, 30  # a near miss, in sds of all values, until this many are corrected
COARSE_RUNS = 8.0  # times the cubed rate of repeats: how much longer a coarse kit's runs are than they look
STUCK_RUN = 0.06  # the chance that a stuck reading has a given place in a run of a given length
NATURAL_REPEAT = 0.05  # of a site's rate of repeats: the least chance that a right reading repeats the last
FALSE_BOUND = 0.3  # of wild readings give a bound that does not hold, in a program that has bounds
# The least chance given to a bound with no known site or time, and to an overflow, which is plain to see.
TAKEN_ON_TRUST = 0.5
LONE_WRONG_DAY = 0.05  # how often a reading is a day off while the one beside it is in order

# Observers.
RECENT_VERDICTS = 64  # kept one by one in a profile; older ones are summed
LIKE_WIDTH = 0.08  # in ranks: how near a value must be to count as like this one
RATE_SHAPE = 0.7  # of the Gamma prior of an observer's error rate: most err little, and a few a lot
OWN_HABIT = 0.002  # the chance that an observer errs in one way at a rate unlike anyone else's
HAZARDS = 0.002, 0.005, 0.01, 0.02, 0.04  # those tried, of a change of habits between two verdicts
AUDIT_WEIGHT = 2.0  # of an audit in the regression, and one over that of a flagged reading
SHOWN_AGAIN = 0.2  # the share of its rows that it sees again as a newcomer's
USUAL_EFFECT, EFFECT_WORTH = 0.2, 3.0  # an effect's size before any evidence, and its worth in effects
# Ranking by the chance alone spends reviews on trifles, and by the expected size alone finds few errors.
SIZE_POWER = 0.2

# Error types from verdicts.
MOST_LINES = 9  # more would not be told apart
FEWEST_TO_REFUTE = 200  # verdicts; with fewer, a line may be missing by chance
ENOUGH_VERDICTS = 200  # to do without the consensus of events
AGREE = 4.5  # in sds of one reading: how far apart two careful readings of an event may be
SELDOM_EXACT = 0.3  # with a smaller share of exact readings, a careful one is taken to be noisy

# Sizes of samples, past which a fit gains little, and of the blocks that bound memory.
ROUNDS = 3
PRIOR_ROWS, RATE_ROWS, SITE_ROWS, PAIRS = 6000, 20_000, 80_000, 6000
MOST_WRONG, MOST_RIGHT, MOST_UNVERIFIED, MOST_OBSERVERS = 6000, 10_000, 200, 1500
BLOCK = 2048
