"""Simulated photos of rain gauges, so that the demo's reviewer has something to read."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

router = APIRouter()

_BOTTOM, _TOP = 400, 50


@router.get("/demo/gauge.svg")
def gauge(mm: Annotated[int, Query(ge=0, le=200)]) -> Response:
    """A close view of the 30 mm about the water's surface."""
    lowest = max(mm // 10 - 1, 0) * 10

    def height(level: int) -> float:
        return round(_BOTTOM - (level - lowest) * (_BOTTOM - _TOP) / 30, 1)

    marks = "".join(
        f'<path d="M96 {height(level)}h{18 if level % 5 else 34}" stroke="#1c2b2d"/>'
        + ("" if level % 5 else f'<text x="136" y="{height(level) + 5}">{level} mm</text>')
        for level in range(lowest, lowest + 31)
    )
    picture = f"""<svg xmlns="http://www.w3.org/2000/svg" width="600" height="900" viewBox="0 0 300 450"
      font-family="Arial, sans-serif" font-size="15" fill="#1c2b2d">
      <path d="M0 0h300v450H0z" fill="#c9d8c0"/><path d="M80 0h140v412H80z" fill="#f4f8f8" stroke="#93a5a5"/>
      <path d="M81 {height(mm) - 6}q4 6 14 6h110q10 0 14-6V411H81z" fill="#9ccbe3"/>{marks}
      <text x="150" y="437" text-anchor="middle" font-size="13">Simulated photo</text></svg>"""
    return Response(picture, media_type="image/svg+xml", headers={"Cache-Control": "max-age=3600"})
