import { Store, useStore } from "./store";

/**
 * Wraps a large module that the page can render without, while it loads or if loading fails. `use`
 * starts loading it and returns undefined until it is available.
 */
export function lazyModule<Module>(importModule: () => Promise<Module>) {
  const store = new Store<Module | undefined>(undefined);
  let loading: Promise<void> | undefined;
  const load = () => {
    loading ??= importModule().then(
      (module) => store.set(module),
      () => {
        loading = undefined;
      },
    );
  };
  const use = (enabled = true) => {
    if (enabled) load();
    return useStore(store);
  };
  return { load, use };
}
