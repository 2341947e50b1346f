"""Simulated daily rain at gauges 10 km apart, under one weather."""

from datetime import UTC, datetime

import numpy as np

from app.demo.readings import RAIN_SLIPS, misread

DAY = 86_400
SPARE_DAYS = 120  # between the end of the history and today, for a load to fill


class Network:
    """A history of `count` readings in order of time, and what follows. The site `s0` has a hundredth."""

    def __init__(self, count, sites, first_time=None):
        random, side = np.random.default_rng(0), int(np.ceil(sites**0.5))
        early = max(count // 100 - count // sites, 0)
        later = np.arange(count - early + SPARE_DAYS * sites)
        self.site = site = np.append(np.zeros(early, int), later % sites)
        day = np.append(np.arange(early), early + later // sites)
        north, east = (np.array(np.divmod(np.arange(sites), side)) + random.random((2, sites)))[:, site]
        wetness, phase, other = random.normal([[0.3], [0], [0]], [[0.9], [9], [9]], (3, day[-1] + 1))[:, day]
        wetness += 0.6 * np.sin(north / 4 + phase) * np.sin(east / 4 + other) + random.normal(
            0, 0.12, len(day)
        )
        self.truth = np.minimum(9 * np.maximum(wetness, 0) ** 1.7, 190).round()
        self.value = misread(site, self.truth, RAIN_SLIPS, random)[0]
        self.latitude, self.longitude = (44 + north / 11.1).round(4), (-72 + east / 8).round(4)
        seconds = (DAY * (day + random.uniform(0, 0.08, len(day)))).round()
        self.time = seconds + (
            first_time - seconds[0] if first_time else round(datetime.now().timestamp()) - seconds.max()
        )

    def bodies(self, start, stop):
        """As an app would send them."""
        columns = (
            one[start:stop].tolist()
            for one in (self.site, self.value, self.latitude, self.longitude, self.time)
        )
        return [
            {
                "observer": f"o{site}",
                "site": f"s{site}",
                "value": value,
                "latitude": latitude,
                "longitude": longitude,
                "observed_at": datetime.fromtimestamp(when, UTC).isoformat(),
            }
            for site, value, latitude, longitude, when in zip(*columns, strict=True)
        ]
