"""Recognises the papers' images by their counts and channel means, whatever their container."""

from dataclasses import dataclass

from osrflow.files import Settings
from osrflow.reporting.departures import papers

_LAST_DIGIT = 1e-8  # of the known channel means


def category_key(name: str) -> str:
    """The same for "figure skating" and a folder named FigureSkating or 07_figure_skating."""
    return "".join(filter(str.isalpha, name.lower()))


def _in_words(counts: dict[str, int]) -> str:
    return " + ".join(f"{count:,}" for count in counts.values())


@dataclass(frozen=True)
class DataSet:
    """A data set of the config, as planning described it and as it was read."""

    planned: Settings
    notes: Settings  # empty until a run has read it

    @property
    def _papers(self) -> Settings:
        """What is known of the papers' data set of this format."""
        return papers()["data"].get(self.planned["format"], {})

    @property
    def _counts(self) -> dict[str, int]:
        return {part: count for part, count in self.notes.get("images", {}).items() if count}

    @property
    def title(self) -> str:
        """A user's own videos go where XJTU-Stevens would, but must not take its name."""
        title = self.planned["title"]
        return "Your videos" if self._other_videos and title == self._papers["name"] else title

    @property
    def _other_videos(self) -> bool:
        if not (self.notes and "categories" in self._papers):
            return False
        found = sorted(map(category_key, self.notes.get("categories", ())))
        return found != sorted(map(category_key, self._papers["categories"]))

    def is_a_copy_of(self, paper_format: str) -> bool:
        """Even a lossy or partial one, beside which the published values are of interest."""
        return self.planned["format"] == paper_format and not self._other_videos

    def is_a_substitute(self, task: str) -> bool:
        """With fixed classes, miniImageNet needs the extra images of Gidaris' version."""
        lacks_them = self._counts != self._papers.get("images")
        return bool(self.notes) and self._has_versions and task == "classes" and lacks_them

    @property
    def _has_versions(self) -> bool:
        return "images_without_extras" in self._papers

    def departure(self, paper_format: str, task: str) -> str:
        """Why these are not the images of the paper's data set. Empty if they are."""
        name = papers()["data"][paper_format]["name"]
        if not self.is_a_copy_of(paper_format):
            return f"{self.title} in place of {name}"
        if self.is_a_substitute(task):
            return f"a substitute for Gidaris' {name}, whose extra images test the known classes"
        if self.planned["resized"]:
            return f"{name} has another side"
        is_official = self.planned["sha256"] == self._papers.get("sha256", "")
        if is_official or not self.notes:
            return ""
        difference = self._difference()
        return difference and f"this copy of {name} {difference}"

    def _difference(self) -> str:
        known, notes = self._papers, self.notes
        if notes["classes"] != known["classes"]:
            unit = "videos" if "categories" in known else "classes"
            return f"has {notes['classes']} {unit} in place of {known['classes']}"
        allowed = [known[key] for key in ("images", "images_without_extras") if key in known]
        if allowed and self._counts not in allowed:
            return f"has {_in_words(self._counts)} images in place of {_in_words(allowed[0])}"
        if "channel_means" not in known:
            return ""
        if "channel_means" not in notes:
            return "was read by an earlier version, which did not note its channel means"
        pairs = zip(notes["channel_means"], known["channel_means"], strict=True)
        if any(abs(ours - theirs) > _LAST_DIGIT for ours, theirs in pairs):
            return "has other pixels, by its channel means"
        return ""
