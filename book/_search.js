// The book's search. workflow/scripts/pages/search.py writes its index, and puts this file in the
// place of Sphinx's searchtools.js. `Stemmer` and `stopwords` are from Sphinx's language_data.js.
(() => {
  const STATIC = new URL(".", document.currentScript.src);
  const WORD = /[\p{L}\p{N}]+/gu;
  const SNIPPET = { before: 70, length: 240 };
  // Both the query and the text are respelled, so it does no harm that "precise" becomes "precize".
  const US_SPELLINGS = [
    [/([iy])s(?=(e|ed|es|er|ers|ing|ation|ations)$)/, "$1z"],
    [/(?<=..)our/, "or"],
    [/tre(?=s?$)/, "ter"],
    [/tr(?=(ed|ing)$)/, "ter"],
    [/(?<=..e)ll(?=(ed|ing)$)/, "l"],
    [/ogue(?=s?$)/, "og"],
    [/ence(?=s?$)/, "ense"],
    [/^scept/, "skept"],
  ];
  // The stemmer would make "standardization" one with "standard", and "linearized" with "linear".
  const IZE = /(?<=.{5}iz)(e|ed|es|ing|ation|ations)$/;
  const QUESTION_WORDS = ["how", "what", "why", "can", "do", "does", "i", "my"];
  const IRREGULAR = new Map(
    Object.entries({ strata: "stratum", indices: "index", matrices: "matrix", hypotheses: "hypothesis" }),
  );

  const stems = new Map();
  let stemmer;

  /** Reduce a word to what its plural, its other endings and its US spelling share. */
  function stem(word) {
    if (!stems.has(word)) {
      const plain = word.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
      const respell = (text, [from, to]) => text.replace(from, to);
      const spelled = US_SPELLINGS.reduce(respell, IRREGULAR.get(plain) ?? plain);
      stemmer ??= new Stemmer();
      stems.set(word, IZE.test(spelled) ? spelled.replace(IZE, "") : stemmer.stemWord(spelled));
    }
    return stems.get(word);
  }

  /** A text's words. `joined` is the stem of a word run together with the next. */
  function tokens(text) {
    const found = [...text.matchAll(WORD)];
    return found.map((match, i) => {
      const end = match.index + match[0].length;
      const hyphenated = /[-‐–]/.test(text[end]) && found[i + 1]?.index === end + 1;
      const joined = hyphenated ? stem(match[0] + found[i + 1][0]) : null;
      return { stem: stem(match[0]), joined, start: match.index, end };
    });
  }

  /** The query's stems, and again with each two neighbours as one: "non response", "nonresponse". */
  function readings(query) {
    const words = query.match(WORD) ?? [];
    const joined = words.slice(1).map((next, i) => [...words.slice(0, i), words[i] + next, ...words.slice(i + 2)]);
    return [words, ...joined].map((reading) => reading.map(stem));
  }

  /** Where the stems come one after another among the words, as ranges of the words. */
  function occurrences(words, wanted) {
    const found = [];
    for (let first = 0; first < words.length; first++) {
      let next = first;
      const matches = wanted.every((each) => {
        const length = words[next]?.stem === each ? 1 : words[next]?.joined === each ? 2 : 0;
        next += length;
        return length;
      });
      if (matches) found.push({ start: words[first].start, end: words[next - 1].end });
    }
    return found;
  }

  /** How well a section answers a query: as a phrase, with all its words, or with only some. */
  function match(page, section, phrases, terms) {
    const [heading, text, title] = [section.heading, section.text, page.title].map(tokens);
    const asPhrase = (words) => phrases.flatMap((phrase) => occurrences(words, phrase));
    const [inHeading, inText] = [asPhrase(heading), asPhrase(text)];
    const places = terms.map((term) => occurrences(text, [term]));
    const headed = terms.map((term) => occurrences(heading, [term]).length > 0);
    const share = (flags) => flags.filter(Boolean).length / terms.length;
    const present = terms.map((term, i) => headed[i] || places[i].length || occurrences(title, [term]).length);
    const covered = inHeading.length && (inHeading[0].end - inHeading[0].start) / section.heading.length;
    const score =
      (inHeading.length ? 6 + 6 * covered : 3 * share(headed)) +
      2 * Math.log1p(inText.length) +
      Math.log1p(Math.min(...places.map((each) => each.length))) +
      share(present);
    return {
      page,
      section,
      phrase: inHeading.length + inText.length > 0,
      complete: share(present) === 1,
      // An entry of the API comes after a page that explains the same words.
      score: section.api ? score / 3 : score,
      marks: (inText.length ? inText : places.flat()).sort((a, b) => a.start - b.start),
    };
  }

  /** 2 if the query is a phrase that _search.yml lists for the page, 1 if it is part of one. */
  function listing(page, phrases) {
    const shares = page.phrases.flatMap((listed) =>
      phrases.flatMap((phrase) => occurrences(tokens(listed), phrase)).map(({ start, end }) => (end - start) / listed.length),
    );
    return shares.includes(1) ? 2 : shares.some((share) => share >= 0.5) ? 1 : 0;
  }

  /** Each page's best section. Listed pages come first, then phrases; in each, the manual. */
  function search(query) {
    const phrases = readings(query);
    if (!phrases[0].length) return [];
    const ignored = [...stopwords, ...QUESTION_WORDS];
    const telling = query.match(WORD).filter((word) => !ignored.includes(word.toLowerCase()));
    const terms = telling.length ? telling.map(stem) : phrases[0];
    const byRank = (rank) => (a, b) => rank(b).map((value, i) => value - rank(a)[i]).find(Boolean) ?? 0;
    return window.bookPages
      .map((page) => {
        const matches = page.sections.map((section) => match(page, section, phrases, terms));
        const [best] = matches.sort(byRank((each) => [each.phrase, each.complete, each.score]));
        return { ...best, listed: listing(page, phrases) };
      })
      .filter((each) => each.listed || each.phrase || each.complete)
      .sort(byRank((each) => [each.listed, each.phrase, each.page.manual, each.score]));
  }

  function element(tag, properties, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  }

  /** The text round the first match, in whole words, with the matches marked. */
  function snippet({ section: { text }, page, marks }) {
    text ||= page.sections.find((section) => section.text)?.text ?? "";
    const first = marks[0]?.start ?? 0;
    const start = first > SNIPPET.before ? text.lastIndexOf(" ", first - SNIPPET.before) + 1 : 0;
    const space = text.indexOf(" ", start + SNIPPET.length);
    const end = space < 0 ? text.length : space;
    const parts = [start ? "… " : ""];
    let done = start;
    for (const mark of marks) {
      if (mark.start < done || mark.end > end) continue;
      parts.push(text.slice(done, mark.start), element("span", { className: "highlighted" }, text.slice(mark.start, mark.end)));
      done = mark.end;
    }
    return element("p", { className: "context" }, ...parts, text.slice(done, end), end < text.length ? " …" : "");
  }

  function item(result) {
    const { page, section } = result;
    const href = new URL(`../${page.name}.html#${section.anchor}`, STATIC);
    const name = section === page.sections[0] ? page.title : `${page.title} › ${section.heading}`;
    return element("li", {}, element("a", { href }, name), snippet(result));
  }

  function show(query, box) {
    const results = search(query);
    const count = results.length === 1 ? "one page" : `${results.length} pages`;
    const summary = results.length ? `Search found ${count}.` : "Search found nothing. Try fewer words, or others.";
    box.replaceChildren(
      element("p", { className: "search-summary" }, summary),
      element("ul", { className: "search" }, ...results.map(item)),
    );
  }

  addEventListener("DOMContentLoaded", () => {
    const query = new URLSearchParams(location.search).get("q");
    const box = document.querySelector(".bd-search-container #search-results");
    if (!query || !box) return;
    for (const field of document.querySelectorAll("input[name=q]")) field.value = query;
    // A script, since a page that is opened from disk may not fetch a file.
    const onload = () => show(query, box);
    document.head.append(element("script", { src: new URL("sections.js", STATIC), onload }));
  });
})();
