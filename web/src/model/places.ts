// Where the user was in each view, so that Back, or the view's tab, returns there.

const mostKept = 64;
const places = new Map<string, object>();

/** The same object for the same key. Its owner writes into it. */
export function placeOf<T extends object>(key: string): Partial<T> {
  const place = places.get(key) ?? {};
  places.delete(key);
  places.set(key, place);
  if (places.size > mostKept) places.delete(places.keys().next().value!);
  return place;
}
