document.getElementById("insight-filters").addEventListener("change", ({ currentTarget }) => currentTarget.submit());
